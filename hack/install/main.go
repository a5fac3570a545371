// Command install puts the pinned tools into a folder, for `make tools`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/crdlink/crdlink/internal/sandbox/tools"
)

func main() {
	dir := flag.String("dir", ".tools/bin", "folder to install into")
	source := flag.String("source", string(tools.Auto), "auto, conda or releases")
	realPods := flag.Bool("real-pods", false, "also install ko, and what a node with real pods runs")
	oldest := flag.Bool("oldest", false, "also install the oldest control plane, into the subfolder oldest")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := tools.Install(ctx, *dir, tools.All(runtime.GOOS, runtime.GOARCH), tools.Source(*source), os.Stderr)
	if err == nil && *realPods {
		err = errors.Join(
			tools.Install(ctx, *dir, []tools.Tool{tools.Ko(runtime.GOARCH)}, tools.Source(*source), os.Stderr),
			tools.Install(ctx, filepath.Join(*dir, tools.NodeFolder), tools.Node(runtime.GOARCH), tools.Source(*source), os.Stderr),
		)
	}
	if err == nil && *oldest {
		err = tools.Install(ctx, filepath.Join(*dir, "oldest"), tools.OldestControlPlane(runtime.GOOS, runtime.GOARCH), tools.Source(*source), os.Stderr)
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\nTo choose the source: make tools TOOLS_SOURCE=conda, or TOOLS_SOURCE=releases\n", err)
		os.Exit(1)
	}
}
