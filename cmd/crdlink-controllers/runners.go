package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners"
	"github.com/crdlink/crdlink/internal/runners/github"
)

// runnersController takes actions-runner-controller's flags and variables by their names. The variables are read
// after the flags, since --help would print them as defaults.
type runnersController struct {
	token, appID, installationID, privateKey string
	enterpriseURL, apiURL, webURL            string
	webhookAddress                           string
	options                                  runners.Options
}

func (r *runnersController) addFlags(flags *pflag.FlagSet) {
	o := &r.options
	flags.StringVar(&r.token, "github-token", "", "a personal access `token`; prefer $GITHUB_TOKEN, which other users cannot see")
	flags.StringVar(&r.appID, "github-app-id", "", "a GitHub App's `ID` (default: $GITHUB_APP_ID)")
	flags.StringVar(&r.installationID, "github-app-installation-id", "", "the `ID` of the App's installation (default: $GITHUB_APP_INSTALLATION_ID)")
	flags.StringVar(&r.privateKey, "github-app-private-key", "", "the App's key, as a `file` or as PEM (default: $GITHUB_APP_PRIVATE_KEY)")
	flags.StringVar(&r.enterpriseURL, "github-enterprise-url", "", "the `URL` of a GitHub Enterprise Server (default: $GITHUB_ENTERPRISE_URL)")
	flags.StringVar(&r.apiURL, "github-url", "", "the base `URL` of GitHub's API, used as given")
	flags.StringVar(&r.webURL, "runner-github-url", "", "the web `URL` that runners register with")
	flags.StringVar(&o.RunnerImage, "runner-image", "summerwind/actions-runner:latest", "the `image` of runners that name none")
	flags.StringVar(&o.DockerImage, "docker-image", "docker:dind", "the `image` of the Docker sidecar")
	flags.StringVar(&o.Namespace, "watch-namespace", "", "manage runners in this `namespace` only")
	flags.DurationVar(&o.SyncPeriod, "sync-period", time.Minute, "how often GitHub is polled")
	flags.StringVar(&r.webhookAddress, "github-webhook-address", "", "take workflow_job events, signed with $GITHUB_WEBHOOK_SECRET_TOKEN, on `host:port`")
}

func (r *runnersController) prepare(log logr.Logger) (err error) {
	o := &r.options
	o.Clock = clock.RealClock{}
	if o.SyncPeriod <= 0 {
		return fmt.Errorf("--sync-period: %s is not above zero; 1m is usual", o.SyncPeriod)
	}
	if o.RunnerImage == "" || o.DockerImage == "" {
		return errors.New("--runner-image and --docker-image cannot be empty; leave them out for the defaults")
	}
	if o.APIURL, o.WebURL, err = github.Bases(cmp.Or(r.enterpriseURL, os.Getenv("GITHUB_ENTERPRISE_URL")), r.apiURL, r.webURL); err != nil {
		return err
	}
	if o.Credentials, err = r.credentials(); err != nil {
		return err
	}
	if o.Credentials.IsZero() {
		log.Info("Warning: there is no GITHUB_TOKEN and no GitHub App, so only objects with githubAPICredentialsFrom will work")
	}
	if r.webhookAddress == "" {
		return nil
	}
	if o.WebhookSecret = strings.TrimSpace(os.Getenv("GITHUB_WEBHOOK_SECRET_TOKEN")); o.WebhookSecret == "" {
		return errors.New("--github-webhook-address needs GITHUB_WEBHOOK_SECRET_TOKEN, or anybody could scale the runners")
	}
	if o.WebhookListener, err = net.Listen("tcp", r.webhookAddress); err != nil {
		return fmt.Errorf("--github-webhook-address: %w", err)
	}
	log.Info("Taking GitHub's webhooks", "address", o.WebhookListener.Addr().String())
	return nil
}

func (r *runnersController) credentials() (github.Credentials, error) {
	setting := func(flag, variable string) string { return strings.TrimSpace(cmp.Or(flag, os.Getenv(variable))) }
	if token := setting(r.token, "GITHUB_TOKEN"); token != "" {
		return github.Credentials{Token: token}, nil
	}
	app, installation := setting(r.appID, "GITHUB_APP_ID"), setting(r.installationID, "GITHUB_APP_INSTALLATION_ID")
	key := []byte(setting(r.privateKey, "GITHUB_APP_PRIVATE_KEY"))
	if app == "" && installation == "" && len(key) == 0 {
		return github.Credentials{}, nil
	}
	if len(key) > 0 && !strings.Contains(string(key), "-----BEGIN") {
		var err error
		// The error's path is left out: it may be a key in some other form.
		if key, err = os.ReadFile(string(key)); err != nil {
			return github.Credentials{}, fmt.Errorf("--github-app-private-key (GITHUB_APP_PRIVATE_KEY) is neither PEM nor a file that can be read: %w", errors.Unwrap(err))
		}
	}
	credentials, err := github.CredentialsFromSecret(map[string][]byte{
		"github_app_id": []byte(app), "github_app_installation_id": []byte(installation), "github_app_private_key": key,
	})
	if err != nil {
		return credentials, fmt.Errorf("an App needs all of GITHUB_APP_ID, GITHUB_APP_INSTALLATION_ID and GITHUB_APP_PRIVATE_KEY: %w", err)
	}
	return credentials, nil
}

func (*runnersController) addToScheme(scheme *runtime.Scheme) error {
	return v1alpha1.AddToScheme(scheme)
}

func (*runnersController) crds() []string {
	group := "." + v1alpha1.GroupVersion.Group
	return []string{"runners" + group, "runnerreplicasets" + group, "runnerdeployments" + group, "horizontalrunnerautoscalers" + group}
}

func (r *runnersController) start(ctx context.Context, mgr manager.Manager, ready func()) error {
	if err := runners.Setup(ctx, mgr, r.options); err != nil {
		return err
	}
	ready()
	return nil
}
