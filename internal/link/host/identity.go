package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/host/container"
)

var selfSubjectReviews = cluster.NewResource("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", false)

// identity is a ServiceAccount, as a process sees it.
type identity struct {
	user string
	// volume holds the token. Clients read that file again every minute.
	volume container.Volume
	// home stands in for the user's, so that a program which reads ~/.kube/config finds no more than one which reads $KUBECONFIG.
	home string
	// client acts as the ServiceAccount.
	client *cluster.Client
}

func (i *identity) kubeconfig() string {
	return filepath.Join(i.home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)
}

func (i *identity) environment() []string {
	env := []string{"KUBECONFIG=" + i.kubeconfig(), "HOME=" + i.home}
	// Go's build cache goes by the paths of the modules, so `go run` would compile all of them again.
	if home := os.Getenv("HOME"); os.Getenv("GOPATH") == "" && home != "" {
		env = append(env, "GOPATH="+filepath.Join(home, "go"))
	}
	return env
}

// updateIdentity renews the token if that is due, and starts over if the ServiceAccount is another.
func (p *pod) updateIdentity(ctx context.Context, name string) error {
	account := &corev1.ServiceAccount{}
	found, err := p.sources.get(ctx, serviceAccounts, name, account)
	if err != nil {
		return err
	}
	if !found {
		return &container.MissingError{Object: "ServiceAccount " + name, NeededBy: "its pod"}
	}
	if p.sources.tokens == nil || p.sources.account.UID != account.UID {
		p.sources.tokens = &tokens{client: p.options.Client, account: account, due: p.changed, issued: map[tokenKey]token{}}
	}
	text, err := p.sources.Token(ctx, corev1.ServiceAccountTokenProjection{})
	if err != nil {
		return err
	}
	user := fmt.Sprintf("system:serviceaccount:%s:%s", account.Namespace, account.Name)
	current := p.identity
	if current == nil || current.user != user {
		current = &identity{user: user, volume: container.Volume{Path: filepath.Join(p.folder, "account", name)}, home: filepath.Join(p.folder, "home", name)}
	}
	err = current.volume.Write(container.Files{
		"token": {Data: text, Mode: 0o600}, "namespace": {Data: account.Namespace, Mode: 0o600}, "ca.crt": {Data: string(p.server.CertificateAuthorityData), Mode: 0o600},
	})
	if err == nil && current != p.identity {
		err = current.setUp(ctx, p.server, account.Namespace)
	}
	if err == nil {
		p.identity = current
	}
	return err
}

func (i *identity) setUp(ctx context.Context, server server, namespace string) error {
	// The context keeps its name, for a command that names it.
	name := server.context
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: server.Cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {TokenFile: filepath.Join(i.volume.Path, "token")}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}
	if err := clientcmd.WriteToFile(config, i.kubeconfig()); err != nil {
		return err
	}
	linkUserHome(i.home)
	access, err := clientcmd.NewDefaultClientConfig(config, nil).ClientConfig()
	if err == nil {
		i.client, err = cluster.New(access, namespace)
	}
	if err != nil {
		return err
	}
	return i.confirm(ctx)
}

// linkUserHome keeps the user's caches and settings within reach. The link to .kube fails, since that exists.
func linkUserHome(home string) {
	userHome := os.Getenv("HOME")
	entries, _ := os.ReadDir(userHome)
	for _, entry := range entries {
		_ = os.Symlink(filepath.Join(userHome, entry.Name()), filepath.Join(home, entry.Name()))
	}
}

// confirm finds a proxy in front of the API server that refuses the token, or that puts the user's credentials in its place.
func (i *identity) confirm(ctx context.Context) error {
	var review authenticationv1.SelfSubjectReview
	err := i.client.CreateInto(ctx, selfSubjectReviews, "", review, &review)
	const advice = "; use a kubeconfig that leads straight to the API server, or run the operator in the cluster with image_deps"
	switch {
	case apierrors.IsNotFound(err): // Kubernetes before 1.28
		return nil
	case apierrors.IsUnauthorized(err):
		// A new ServiceAccount takes a moment to come into force.
		return errors.New("the cluster does not accept the token of " + i.user + advice)
	case err != nil:
		return fmt.Errorf("trying the token of %s: %w", i.user, err)
	case review.Status.UserInfo.Username != i.user:
		return &apply.Failure{Message: fmt.Sprintf("the cluster takes the token of %s for %s%s", i.user, review.Status.UserInfo.Username, advice)}
	}
	return nil
}

// server is the part of the user's kubeconfig that holds no credentials.
type server struct {
	*clientcmdapi.Cluster
	context string
}

func readServer(kubeconfig string) (server, error) {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err == nil {
		err = clientcmdapi.MinifyConfig(config)
	}
	if err == nil {
		config.AuthInfos = nil
		err = clientcmdapi.FlattenConfig(config)
	}
	if err != nil {
		return server{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return server{config.Clusters[config.Contexts[config.CurrentContext].Cluster], config.CurrentContext}, nil
}
