//go:build long && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

// warmKo compiles the example as ko does, which shares nothing with other builds and takes longer than a test waits.
func warmKo(t *testing.T, dir string) {
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", os.DevNull, "./cmd")
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestRealPodsUnderARow(t *testing.T) {
	p := newRealProject(t, "real-row")
	p.withGo()
	p.sandbox.Push("base:latest", testenv.Image(t, nil))
	port := fmt.Sprint(freePort(t))
	p.edit("Tiltfile", "PORT", port)
	page := "http://127.0.0.1:" + port

	tilt := p.up()
	tilt.await("web", green)
	tilt.AwaitOutput("web │", "first build is serving")
	awaitPage(t, page+"/build", "first build")
	first := p.List("Pod", "")[0]

	p.write("pages/index.html", "edited in place")
	awaitPage(t, page+"/", "edited in place")
	assert.Len(t, p.List("Pod", ""), 1)
	assert.Equal(t, first.GetUID(), p.List("Pod", "")[0].GetUID())

	p.edit("main.go", "first build", "second build")
	tilt.AwaitOutput("web │", "second build is serving")
	tilt.await("web", green)
	awaitPage(t, page+"/build", "second build")
	p.AwaitGone("Pod", first.GetName())

	p.edit("main.go", "log.Print(build", "log.Fatal(build")
	tilt.AwaitOutput("web │", "failing: container main: ended with exit code 1")
	tilt.await("web", pending)

	tilt.Stop()
	p.down().Succeeds()
	testenv.Until(t, "the pods are gone", func() bool { return len(p.List("Pod", "")) == 0 })
}

func TestRealPodsRunTheExampleOperator(t *testing.T) {
	p := newRealProject(t, "operator")
	testenv.Binary(t, "crdlink-controllers")
	require.NoError(t, testenv.CopyExample(p.dir))
	p.withGo()
	p.write("ko.star", checkoutFile(t, testenv.ExampleDir+"/ko.star"))
	p.write("Tiltfile", strings.ReplaceAll(checkoutFile(t, testenv.ExampleDir+"/Tiltfile"), "../..", "CHECKOUT"))
	warmKo(t, p.dir)
	before := p.inventory()

	p.ci().Succeeds()
	assert.NoFileExists(t, filepath.Join(p.dir, "bin", "manager"))
	assert.Equal(t, "blog.example.com", text(p.Get(siteKind, "blog").Object, "spec", "host"), "it was written as v1alpha1")
	shop := p.List("Pod", "web.example.com/site=shop")[0]
	assert.Equal(t, "Welcome to shop.example.com\n", p.kubectl("get", "--raw", "/api/v1/namespaces/"+p.Namespace+"/pods/"+shop.GetName()+":8080/proxy/"))
	refused := p.start("kubectl", "patch", "site/shop", "--type=merge", "-p", `{"spec": {"host": "shop"}}`).Fails()
	assert.Contains(t, refused.Output(), `nobody could visit "shop"`)

	p.down().Succeeds()
	p.awaitInventory(before)
}

func TestRealPodsServeTheDemo(t *testing.T) {
	p := newRealProject(t, "one-row")
	buildPrograms(t)
	p.withGo()
	warmKo(t, filepath.Join(testenv.Root(), testenv.ExampleDir))
	args := []string{"--file", testenv.Root() + "/Tiltfile"}
	tilt := p.ci(args...).Succeeds()
	assert.True(t, tilt.Printed("visit │ Welcome to shop.example.com"))
	assert.NotContains(t, tilt.Output(), "Kafka")
	p.down(args...).Succeeds()
}

func TestRealPodsThatCrashAfterAMomentNeverPass(t *testing.T) {
	p := newRealProject(t, "one-row")
	image := p.sandbox.Push("shell:one", testenv.Image(t, []string{"sh", "-c", "sleep 0.5; exit 3"}))
	p.write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: late}, spec: {containers: [{name: main, image: '"+image+"'}]}}")
	p.tiltfile("k8s_link('late', 'pod.yaml', grace_period='3s')")
	tilt := p.ci()
	assert.Contains(t, tilt.failsWith("late", 9), "exit code 3")
	assert.NotContains(t, tilt.Output(), "late │ Ready: ")
}

func TestRealPodsRunTheManualsTiltfile(t *testing.T) {
	p := newRealProject(t, "manual")
	p.withGo()
	p.write("go.mod", "module example.com/app\n\ngo 1.26\n")
	p.write("cmd/main.go", "package main\n\nimport \"time\"\n\nfunc main() {\n\tprintln(\"built by ko\")\n\ttime.Sleep(time.Hour)\n}\n")
	examples := tiltfilesIn(checkoutFile(t, realPodsPage))
	require.Len(t, examples, 1)
	p.write("Tiltfile", completed(examples[0]))
	assert.True(t, p.ci().Succeeds().Printed("app │", "built by ko"))
	p.down().Succeeds()
}
