package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/testenv"
)

func hasImage(tag string) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(obj.Object["spec"]), "image:example.invalid/operator:"+tag)
	}
}

func TestAnEditToAnImagesSourceReachesEveryObject(t *testing.T) {
	p := newProject(t, "images")
	tilt := p.up()
	widget := p.Await("Widget", "w", hasImage("one"))
	p.Await("Deployment", "operator", hasImage("one"))
	p.Await("Job", "migrate", hasImage("one"))
	p.MakeReady("w")
	tilt.await("widget", green)

	p.write("src/version", "two")
	assert.Equal(t, widget.GetUID(), p.Await("Widget", "w", hasImage("two")).GetUID())
	p.Await("Deployment", "operator", hasImage("two"))
	p.Await("Job", "migrate", hasImage("two"))
	tilt.await("widget", pending)
	p.MakeReady("w")
	tilt.await("widget", green)
	assert.Equal(t, green, tilt.colour("widget-images"))

	tilt.Stop()
	p.down().Succeeds()
	assert.Nil(t, p.Get("Job", "migrate"))
}

func TestABuildThatReusesItsTagRestartsThePods(t *testing.T) {
	p := newProject(t, "images")
	tilt, _ := p.upAndGreen()
	before := p.List("Pod", "app=operator")
	require.Len(t, before, 1)

	p.write("src/other", "the tag stays the same")
	p.AwaitGone("Pod", before[0].GetName())
	tilt.AwaitOutput("widget │", "Restarting Pod", before[0].GetName())
	tilt.await("widget", green)
}

// The sandbox has no container to copy to, so this goes as far as the attempt. Without the pods, Tilt would wait for them for ever.
func TestLiveUpdateFindsTheLinkedPods(t *testing.T) {
	p := newProject(t, "images")
	p.edit("Tiltfile", "disable_push = True,", "disable_push = True, live_update = [fall_back_on('src/version'), sync('src', '/app')],")
	// The Deployment is as an earlier k8s_yaml left it.
	p.Apply(strings.Replace(p.read("operator.yaml"), "labels: {app: operator}", "labels: {app: operator, tilt.dev/pod-template-hash: abc}", 1))
	tilt, _ := p.upAndGreen()
	testenv.Until(t, "live update has a container", func() bool { return strings.Contains(fmt.Sprint(tilt.list("liveupdates")), "podName:operator-") })

	p.write("src/page", "edited")
	tilt.AwaitOutput("Will copy 1 file(s) to container", "operator-")
	p.write("src/version", "two")
	p.Await("Deployment", "operator", hasImage("two"))
}
