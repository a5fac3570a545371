package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/crdlink/crdlink/internal/testenv"
)

// editsPerRound is high since one build differs from the next by about as much as is measured.
const editsPerRound = 5

// operatorCalls is the example's own Tiltfile, on free ports. The manager writes to the pipe of the dependents.
const operatorCalls = `
cert_manager = load_dynamic(%[1]q + '/extensions/certmanager/Tiltfile')['cert_manager']
k8s_operator = load_dynamic(%[1]q + '/extensions/crdlink/Tiltfile')['k8s_operator']
[os.putenv(*variable.split('=', 1)) for variable in %[2]q.splitlines()]
os.putenv('CRDLINK_BIN', %[3]q)
pipe = os.path.abspath('started')
example = %[4]q
cert_manager()
k8s_operator('site', kustomize(example + '/config/default'),
    run = {'deployment/site-controller-manager': [example + '/bin/manager', '--health-probe-bind-address=127.0.0.1:%[5]s']},
    build = ['go', 'build', '-C', example, '-o', 'bin/manager', './cmd'], deps = [example + '/internal'],
    env = {'PIPE': pipe}, ports = {8081: %[5]s, 9443: %[6]s})
k8s_link('sample', example + '/config/samples')
`

// firstReconcile is added to the example's controller. Each edit changes its number, so that the package is compiled and the program linked again.
const firstReconcile = `package controller

import (
	"os"
	"sync"
)

var tell = sync.OnceFunc(func() { _ = os.WriteFile(os.Getenv("PIPE"), []byte("%d\n"), 0) })
`

// editToReconcile has an edit under Tilt and a bare `go build` take turns, each in a copy of the example.
func (c *linkCluster) editToReconcile(ctx context.Context) ([]target, error) {
	ours, bare := filepath.Join(c.scratch, "ours"), filepath.Join(c.scratch, "bare")
	env, envErr := testenv.GoEnv()
	goProgram, goErr := exec.LookPath("go")
	bin, binErr := filepath.Abs(c.settings.bin)
	tools, toolsErr := filepath.Abs(c.tools)
	health, healthErr := freePort()
	webhook, webhookErr := freePort()
	if err := errors.Join(envErr, goErr, binErr, toolsErr, healthErr, webhookErr, instrumentExample(ours), instrumentExample(bare)); err != nil {
		return nil, err
	}
	env = slices.Concat(env, []string{"PATH=" + filepath.Dir(goProgram) + ":" + tools + ":/usr/bin:/bin"})
	calls := []string{fmt.Sprintf(operatorCalls, testenv.Root(), strings.Join(env, "\n"), filepath.Join(bin, "crdlink"), ours, health, webhook)}
	var underTilt, alone, added []time.Duration
	err := c.withTilt(ctx, "default", calls, func(ctx context.Context, t *tiltRun) error {
		_, buildErr := timeBuild(ctx, bare, env)
		if _, err := t.awaitDependent(ctx); err != nil || buildErr != nil {
			return errors.Join(err, buildErr)
		}
		for range editsPerRound * c.settings.rounds {
			if err := errors.Join(pause(ctx, 2*time.Second), editExample(bare)); err != nil {
				return err
			}
			built, err := timeBuild(ctx, bare, env)
			if err := errors.Join(err, editExample(ours)); err != nil {
				return err
			}
			saved := time.Now()
			reconciled, err := t.awaitDependent(ctx)
			if err != nil {
				return err
			}
			alone = append(alone, built)
			underTilt = append(underTilt, reconciled.Sub(saved))
			added = append(added, reconciled.Sub(saved)-built)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	summarise("Saved file to first reconcile", underTilt)
	summarise("go build alone", alone)
	// The machine's speed drifts, so each edit is compared with the build just before it.
	extra := summarise("The difference in each turn", added)
	return []target{{"Saved file to first reconcile: at most go build and 1 s", fmt.Sprintf("%+.0f ms", extra), extra <= 1000}}, nil
}

func instrumentExample(dir string) error {
	if err := testenv.CopyExample(dir); err != nil {
		return err
	}
	path := filepath.Join(dir, "internal", "controller", "site_controller.go")
	source, err := os.ReadFile(path)
	const firstLine = "site := &webv1.Site{}\n"
	if err != nil || !strings.Contains(string(source), firstLine) {
		return errors.Join(err, errors.New("the example's Reconcile no longer starts as the benchmark expects"))
	}
	return errors.Join(os.WriteFile(path, []byte(strings.Replace(string(source), firstLine, "tell()\n"+firstLine, 1)), 0o600), editExample(dir))
}

func editExample(dir string) error {
	return os.WriteFile(filepath.Join(dir, "internal", "controller", "tell.go"), fmt.Appendf(nil, firstReconcile, time.Now().UnixNano()), 0o600)
}

func timeBuild(ctx context.Context, dir string, env []string) (time.Duration, error) {
	cmd := exec.CommandContext(ctx, "go", "build", "-C", dir, "-o", "bin/manager", "./cmd")
	cmd.Env = append(os.Environ(), env...)
	began := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("go build: %w: %s", err, output)
	}
	return time.Since(began), nil
}
