package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/startup"
)

// runnersController takes actions-runner-controller's flags and variables by their names. The variables are read
// after the flags, since --help would print them as defaults.
type runnersController struct {
	token, appID, installationID, privateKey string
	enterpriseURL, apiURL, webURL            string
	username, password                       string
	webhookAddress, webhookSecret            string
	scaleSetsOnly                            bool
	options                                  runners.Options
	flags                                    *pflag.FlagSet
}

func (r *runnersController) addFlags(flags *pflag.FlagSet) {
	r.flags = flags
	o := &r.options
	flags.StringVar(&r.token, "github-token", "", "a personal access `token`; prefer $GITHUB_TOKEN, which other users cannot see")
	flags.StringVar(&r.appID, "github-app-id", "", "a GitHub App's `ID` (default: $GITHUB_APP_ID)")
	flags.StringVar(&r.installationID, "github-app-installation-id", "", "the `ID` of the App's installation (default: $GITHUB_APP_INSTALLATION_ID)")
	flags.StringVar(&r.privateKey, "github-app-private-key", "", "the App's key, as a `file` or as PEM (default: $GITHUB_APP_PRIVATE_KEY)")
	flags.StringVar(&r.username, "github-basicauth-username", "", "the `user` of a proxy that takes basic authentication (default: $GITHUB_BASICAUTH_USERNAME)")
	flags.StringVar(&r.password, "github-basicauth-password", "", "that user's `password`; prefer $GITHUB_BASICAUTH_PASSWORD")
	flags.StringVar(&r.enterpriseURL, "github-enterprise-url", "", "the `URL` of a GitHub Enterprise Server, or of a site on ghe.com (default: $GITHUB_ENTERPRISE_URL)")
	flags.StringVar(&r.apiURL, "github-url", "", "the base `URL` of GitHub's API, used as given (default: $GITHUB_URL, unless there is an enterprise URL)")
	flags.StringVar(&r.webURL, "runner-github-url", "", "the web `URL` that runners register with")
	flags.StringVar(&o.Pods.RunnerImage, "runner-image", "summerwind/actions-runner:latest", "the `image` of runners that name none")
	flags.StringVar(&o.Pods.DockerImage, "docker-image", "docker:dind", "the `image` of the Docker sidecar")
	flags.StringArrayVar(&o.Pods.PullSecrets, "runner-image-pull-secret", nil, "a pull `Secret` for runners that name none; repeatable")
	flags.StringVar(&o.Pods.RegistryMirror, "docker-registry-mirror", "", "Docker's mirror, as a `URL`, for runners without dockerRegistryMirror")
	flags.StringVar(&o.Pods.DockerGID, "docker-gid", "1001", "the `group` of Docker's socket, unless the sidecar or the runner image's name gives one")
	flags.StringSliceVar(&o.CommonLabels, "common-runner-labels", nil, "`labels` that the runners of every RunnerDeployment and RunnerSet register with")
	flags.DurationVar(&o.ScaleDownDelay, "default-scale-down-delay", 10*time.Minute, "for autoscalers without scaleDownDelaySecondsAfterScaleOut")
	flags.StringVar(&o.Namespace, "watch-namespace", "", "manage runners in this `namespace` only")
	flags.DurationVar(&o.SyncPeriod, "sync-period", time.Minute, "how often GitHub is polled")
	flags.StringVar(&r.webhookAddress, "github-webhook-address", "", "take workflow_job events, signed with $GITHUB_WEBHOOK_SECRET_TOKEN, on `host:port`")
	addAlias(flags, "webhook-addr", "github-webhook-address")
	flags.StringVar(&r.webhookSecret, "github-webhook-secret-token", "", "the webhook's `secret`; prefer $GITHUB_WEBHOOK_SECRET_TOKEN")
	flags.BoolVar(&r.scaleSetsOnly, "auto-scaling-runner-set-only", false, "refused: the kinds of actions.github.com are not served")
	for _, name := range slices.Sorted(maps.Keys(inertFlags)) {
		flags.String(name, "", "does nothing: "+inertFlags[name])
	}
	flags.Lookup("runner-status-update-hook").NoOptDefVal = "true"
}

const forScaleSets = "it is for the kinds of actions.github.com, which are not served"

// inertFlags are accepted so that actions-runner-controller's arguments can stay as they are. Each has its reason.
var inertFlags = map[string]string{
	"port":                             "there are no admission webhooks",
	"runner-status-update-hook":        "a Runner's status.state comes from GitHub",
	"github-upload-url":                "nothing is uploaded",
	"queue-limit":                      "deliveries are stored before they are answered",
	"watch-single-namespace":           forScaleSets + "; see --watch-namespace",
	"listener-metrics-addr":            forScaleSets,
	"listener-metrics-endpoint":        forScaleSets,
	"auto-scaler-image-pull-secrets":   forScaleSets,
	"exclude-label-propagation-prefix": forScaleSets,
	"runner-max-concurrent-reconciles": forScaleSets,
	"workqueue-rate-limiter":           forScaleSets,
}

func (r *runnersController) prepare(log logr.Logger) (err error) {
	if err := r.checkFlags(); err != nil {
		return err
	}
	r.flags.Visit(func(flag *pflag.Flag) {
		if reason, inert := inertFlags[flag.Name]; inert {
			log.Info(fmt.Sprintf("Warning: --%s does nothing: %s", flag.Name, reason))
		}
	})
	o := &r.options
	o.Clock = clock.RealClock{}
	o.Metrics = metrics.Registry
	for i, label := range o.CommonLabels {
		o.CommonLabels[i] = strings.TrimSpace(label)
	}
	o.CommonLabels = slices.DeleteFunc(o.CommonLabels, func(label string) bool { return label == "" })
	o.APIURL, o.Pods.GitHubURL, err = r.bases()
	if err != nil {
		return err
	}
	o.Credentials, err = r.credentials()
	if err != nil {
		return err
	}
	if o.Credentials.IsZero() {
		log.Info("Warning: there is no GITHUB_TOKEN and no GitHub App, so only objects with githubAPICredentialsFrom will work")
	}
	return r.listen(log)
}

func (r *runnersController) checkFlags() error {
	o := &r.options
	_, gidErr := strconv.ParseUint(o.Pods.DockerGID, 10, 32)
	switch {
	case r.scaleSetsOnly:
		return errors.New("--auto-scaling-runner-set-only: the kinds of actions.github.com are not served, only those of actions.summerwind.dev; keep GitHub's own controller for scale sets")
	case o.SyncPeriod <= 0:
		return fmt.Errorf("--sync-period: %s is not above zero; 1m is usual", o.SyncPeriod)
	case o.ScaleDownDelay < 0:
		return fmt.Errorf("--default-scale-down-delay: %s is below zero; 10m is usual", o.ScaleDownDelay)
	case o.Pods.RunnerImage == "" || o.Pods.DockerImage == "":
		return errors.New("--runner-image and --docker-image cannot be empty; leave them out for the defaults")
	case gidErr != nil:
		return fmt.Errorf("--docker-gid: %q is not a group's number, such as 1001", o.Pods.DockerGID)
	}
	return nil
}

func setting(flag, variable string) string {
	return strings.TrimSpace(cmp.Or(flag, os.Getenv(variable)))
}

func (r *runnersController) bases() (api, web string, err error) {
	enterprise := setting(r.enterpriseURL, "GITHUB_ENTERPRISE_URL")
	api = r.apiURL
	// In a runner's own pod the variable holds the web site's URL, which is not the API's.
	if variable := setting("", "GITHUB_URL"); enterprise == "" && strings.TrimSuffix(variable, "/") != "https://github.com" {
		api = cmp.Or(api, variable)
	}
	return github.Bases(enterprise, api, r.webURL)
}

func (r *runnersController) listen(log logr.Logger) (err error) {
	if r.webhookAddress == "" || r.webhookAddress == "0" {
		return nil
	}
	o := &r.options
	o.WebhookSecret = setting(r.webhookSecret, "GITHUB_WEBHOOK_SECRET_TOKEN")
	if o.WebhookSecret == "" {
		return errors.New("--github-webhook-address needs GITHUB_WEBHOOK_SECRET_TOKEN, or anybody could scale the runners")
	}
	o.WebhookListener, err = net.Listen("tcp", r.webhookAddress)
	if err != nil {
		return fmt.Errorf("--github-webhook-address: %w", err)
	}
	log.Info("Taking GitHub's webhooks", "address", o.WebhookListener.Addr().String())
	return nil
}

func (r *runnersController) credentials() (github.Credentials, error) {
	proxy := github.Credentials{Username: setting(r.username, "GITHUB_BASICAUTH_USERNAME"), Password: setting(r.password, "GITHUB_BASICAUTH_PASSWORD")}
	if !proxy.IsZero() {
		return proxy, nil
	}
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
	r.options.AwaitRunnerSets = func(ctx context.Context) error {
		return startup.AwaitCRD(ctx, mgr.GetConfig(), "runnersets."+v1alpha1.GroupVersion.Group)
	}
	if err := runners.Setup(ctx, mgr, r.options); err != nil {
		return err
	}
	ready()
	return nil
}
