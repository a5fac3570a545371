package images

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestReplace(t *testing.T) {
	const built = "localhost:5000/app:tilt-1"
	for name, c := range map[string]struct{ selector, spec, want string }{
		"any tag or digest":           {"app", "{image: 'app:1', b: {image: 'docker.io/library/app'}}", "{image: '" + built + "', b: {image: '" + built + "'}}"},
		"only the selector's tag":     {"app:dev", "{image: 'app:1', workerImage: 'app:dev'}", "{image: 'app:1', workerImage: '" + built + "'}"},
		"another image":               {"app", "{image: app-db, b: {image: team/app}}", ""},
		"a name that is no image":     {"app", "{name: app, host: 'app:8080', labels: {app: app}, imagePullSecrets: [{name: app}], args: [app, --name=app]}", ""},
		"a name with a slash":         {"team/app", "{runs: 'team/app:1'}", "{runs: '" + built + "'}"},
		"a variable":                  {"app", "{env: [{name: AGENT_IMAGE, value: app}, {name: ROLE, value: app}]}", "{env: [{name: AGENT_IMAGE, value: '" + built + "'}, {name: ROLE, value: app}]}"},
		"flags":                       {"app", "{args: [--image=app, --side-image, app, app]}", "{args: ['--image=" + built + "', --side-image, '" + built + "', app]}"},
		"images by component":         {"app", "{images: {web: app, db: pg}}", "{images: {web: '" + built + "', db: pg}}"},
		"repository and tag":          {"app", "{image: {repository: app, tag: '1'}}", "{image: {repository: 'localhost:5000/app', tag: tilt-1}}"},
		"registry too":                {"r.io/app", "{image: {registry: r.io, repository: app}}", "{image: {registry: 'localhost:5000', repository: app, tag: tilt-1}}"},
		"an image with a tag beside":  {"app", "{image: app, tag: '1'}", "{image: 'localhost:5000/app', tag: tilt-1}"},
		"a repository of other kinds": {"app", "{source: {repository: app, tag: '1'}}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			decode := func(spec string) (obj map[string]any) {
				require.NoError(t, yaml.Unmarshal([]byte("{metadata: {annotations: {image: app}}, spec: "+spec+"}"), &obj))
				return obj
			}
			rule, err := NewRule(c.selector, built)
			require.NoError(t, err)
			obj := decode(c.spec)
			assert.Equal(t, c.want != "", rule.Replace(obj) > 0)
			if c.want == "" {
				c.want = c.spec
			}
			assert.Equal(t, decode(c.want), obj)
		})
	}
}
