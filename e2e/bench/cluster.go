package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/sandbox"
)

const userAgent = "bench"

// auditPolicy records every request about a single object in the default namespace, when it is answered.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, namespaces: [default], verbs: [get, create, update, patch, delete]}
`

// auditedCluster is a sandbox whose API server counts requests.
type auditedCluster struct {
	*sandbox.Cluster
	client kubernetes.Interface
	// scratch is a folder that goes with the cluster.
	scratch string
	tools   string
	audited int64
}

func startCluster(ctx context.Context, s settings, options sandbox.Options, auditRules ...string) (_ *auditedCluster, err error) {
	c := &auditedCluster{tools: s.tools}
	c.scratch, err = os.MkdirTemp("", "crdlink-bench-")
	if err != nil {
		return nil, err
	}
	policy := filepath.Join(c.scratch, "audit.yaml")
	options.APIServerFlags = append(options.APIServerFlags, "--audit-policy-file="+policy, "--audit-log-path="+c.auditLog(), "--audit-log-maxsize=10000")
	options.BinDir, err = filepath.Abs(s.tools)
	if err == nil {
		err = os.WriteFile(policy, []byte(auditPolicy+strings.Join(auditRules, "\n")), 0o600)
	}
	if err == nil {
		c.Cluster, err = sandbox.Start(ctx, options)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.scratch))
	}
	config := rest.CopyConfig(c.Config)
	config.UserAgent = userAgent
	config.ContentType = runtime.ContentTypeProtobuf
	c.client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return nil, errors.Join(err, c.stop())
	}
	return c, nil
}

func (c *auditedCluster) auditLog() string { return filepath.Join(c.scratch, "audit.log") }

func (c *auditedCluster) stop() error { return errors.Join(c.Stop(), os.RemoveAll(c.scratch)) }

func (c *auditedCluster) kubectl(ctx context.Context, input string, args ...string) error {
	flags := []string{"--kubeconfig=" + c.Kubeconfig, "--cache-dir=" + c.scratch}
	cmd := exec.CommandContext(ctx, filepath.Join(c.tools, "kubectl"), append(flags, args...)...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return nil
}

func (c *auditedCluster) installCRDs(ctx context.Context) error {
	return errors.Join(
		c.kubectl(ctx, "", "apply", "--server-side", "-k", "config/crd"),
		c.kubectl(ctx, "", "wait", "--for=condition=Established", "crd", "--all"),
	)
}

type auditEvent struct {
	UserAgent, Verb string
	ObjectRef       struct{ APIGroup, Resource, Subresource, Name string }
	StageTimestamp  time.Time
	ResponseStatus  struct{ Code int }
}

// requests counts, since the last count, those that came from neither the benchmark nor the control plane.
func (c *auditedCluster) requests() (int, error) {
	return c.count(func(e auditEvent) bool { return e.UserAgent != userAgent && !strings.HasPrefix(e.UserAgent, "kube-") })
}

func (c *auditedCluster) count(matches func(auditEvent) bool) (count int, err error) {
	file, err := os.Open(c.auditLog())
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.Seek(c.audited, io.SeekStart); err != nil {
		return 0, err
	}
	for decoder := json.NewDecoder(file); ; {
		var event auditEvent
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			c.audited += decoder.InputOffset()
			return count, nil
		} else if err != nil {
			return 0, fmt.Errorf("reading the audit log: %w", err)
		}
		if matches(event) {
			count++
		}
	}
}
