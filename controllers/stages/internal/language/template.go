package language

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/kube/yaml"
)

// maxRendered is the API server's own limit on a request.
const maxRendered = 3 << 20

// yamlTemplate renders YAML from an object.
type yamlTemplate struct {
	// renderers lets functions know the object at hand without a lock or a clone for each run.
	renderers sync.Pool
	// mutates is set when the template may write to its input, which must then be a copy.
	mutates bool
	timeout runTimeout
}

type renderer struct {
	template *template.Template
	scope    scope
	meter    meter
	output   bytes.Buffer
}

var (
	identifier       = regexp.MustCompile(`[A-Za-z_]\w*`)
	mutatingFunction = regexp.MustCompile(`\b(set|unset|(merge|mustMerge)(Overwrite)?)\b`)
)

func (c *compiler) template(field, text string) *yamlTemplate {
	text = strings.TrimSpace(text)
	kind := c.kind
	words := identifier.FindAllString(text, -1)
	parsed, err := template.New("").Funcs(new(scope).functions(kind, words)).Parse(text)
	if err != nil {
		c.refuse(field, "%s", templateProblem(err))
		return nil
	}
	if !c.options.HostFunctions {
		// The parser tells a call from a field or a string of the same name: it fails on a function that it was not given.
		words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(hostFunctions, word) })
		if _, err := template.New("").Funcs(new(scope).functions(kind, words)).Parse(text); err != nil {
			c.refuse(field, "%s for a Stage object, since it reaches the controller's environment or network; "+
				"load the Stage with --stages FILE, or start the controller or sandbox with --allow-stage-host-functions", templateProblem(err))
			return nil
		}
	}
	markLoops(parsed)
	compiled := &yamlTemplate{mutates: mutatingFunction.MatchString(text)}
	compiled.renderers.New = func() any {
		r := &renderer{}
		r.template = template.Must(parsed.Clone()).Funcs(r.scope.functions(kind, words))
		return r
	}
	return compiled
}

func templateProblem(err error) string {
	return strings.NewReplacer("template: :", "template line ", ` executing "" at`, " at").Replace(err.Error())
}

// render returns the template's output in the form of an object's fields, or nil when the output is empty.
func (t *yamlTemplate) render(env Environment, object *objects.Object) (any, error) {
	r := t.renderers.Get().(*renderer)
	defer func() {
		r.scope = scope{}
		r.output.Reset()
		t.renderers.Put(r)
	}()
	r.scope = scope{env, object}
	r.meter = meter{timeout: &t.timeout, start: time.Now()}
	dot := object.Object
	if t.mutates {
		dot = runtime.DeepCopyJSON(dot)
	}
	if err := r.template.Execute(r, dot); err != nil {
		return nil, fmt.Errorf("rendering: %s", templateProblem(err))
	}
	document, err := yaml.Parse(r.output.Bytes())
	if err != nil {
		return nil, fmt.Errorf("the rendered text is not YAML: %w", err)
	}
	return asJSON(document)
}

func (r *renderer) Write(text []byte) (int, error) {
	if isMark, err := r.meter.count(text); isMark {
		return len(text), err
	}
	if r.output.Len()+len(text) > maxRendered {
		return 0, fmt.Errorf("the output exceeds %d MiB", maxRendered>>20)
	}
	return r.output.Write(text)
}

// asJSON gives parsed YAML the types of decoded JSON, without a trip through text.
func asJSON(value any) (_ any, err error) {
	switch typed := value.(type) {
	case nil, string, bool:
		return value, nil
	case map[any]any:
		fields := make(map[string]any, len(typed))
		for key, field := range typed {
			name, ok := key.(string)
			if !ok {
				name = fmt.Sprint(key)
			}
			fields[name], err = asJSON(field)
			if err != nil {
				return nil, err
			}
		}
		return fields, nil
	case []any:
		for i, item := range typed {
			typed[i], err = asJSON(item)
			if err != nil {
				return nil, err
			}
		}
		return typed, nil
	case int, int64, uint64, float64:
		text, err := json.Marshal(value)
		return json.Number(text), err
	default:
		return nil, fmt.Errorf("the rendered YAML holds a %T, which JSON cannot", value)
	}
}
