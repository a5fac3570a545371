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

// The sandbox cannot run a live update, so it falls back to a build. Without the pods, Tilt would wait for them for ever.
func TestLiveUpdateFindsTheLinkedPods(t *testing.T) {
	p := newProject(t, "images")
	p.edit("Tiltfile", "disable_push = True,", "disable_push = True, live_update = [sync('src', '/app')],")
	tilt, _ := p.upAndGreen()
	pod := p.List("Pod", "app=operator")[0].GetName()
	testenv.Until(t, "live update has a container", func() bool { return strings.Contains(fmt.Sprint(tilt.list("liveupdates")), pod) })

	p.write("src/version", "two")
	tilt.AwaitOutput("Will copy 1 file(s) to container", pod)
	p.Await("Deployment", "operator", hasImage("two"))
}
