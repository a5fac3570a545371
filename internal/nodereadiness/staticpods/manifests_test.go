package staticpods

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	podYAML = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers: [{name: c, image: i}]\n"
	podJSON = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "c", "image": "i"}]}}`
	podA    = "default/a-node"
)

func podNamed(name string) string { return strings.Replace(podYAML, "name: a", "name: "+name, 1) }

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func load(t *testing.T, path string) (pods, notes string) {
	var noted strings.Builder
	found, err := expected(path, "node", &noted)
	require.NoError(t, err)
	return strings.Join(sets.List(found), " "), noted.String()
}

// assertLoads checks one file, beside another that must load whatever becomes of it. An empty want means that it is skipped, with a note.
func assertLoads(t *testing.T, text, want string) {
	pods, notes := load(t, folder(t, map[string]string{"file": text, "other": podNamed("z\n  namespace: z")}))
	assert.Equal(t, strings.TrimSpace(want+" z/z-node"), pods)
	assert.Equal(t, want == "", strings.Contains(notes, `file" as the kubelet does`), notes)
}

func TestAFileIsReadAsTheKubeletReadsIt(t *testing.T) {
	padded := func(size int) string { return podJSON + strings.Repeat(" ", size-len(podJSON)) }
	for name, c := range map[string]struct{ text, want string }{
		"YAML":                             {podYAML, podA},
		"YAML with a BOM and CRLF":         {"\uFEFF" + strings.ReplaceAll(podYAML, "\n", "\r\n"), podA},
		"just under 10 MiB":                {padded(maxManifest - 1), podA},
		"10 MiB":                           {padded(10 << 20), ""},
		"JSON after blanks":                {"\n\t " + podJSON, podA},
		"JSON with a BOM passes as YAML":   {"\uFEFF" + podJSON, podA},
		"flow YAML is taken for JSON":      {"{apiVersion: v1, kind: Pod, metadata: {name: a}}", ""},
		"flow YAML after a comment":        {"# a\n{apiVersion: v1, kind: Pod, metadata: {name: a}}", podA},
		"two JSON objects":                 {podJSON + podJSON, ""},
		"a second document":                {podYAML + "---\n" + podNamed("b"), podA},
		"a broken second document":         {podYAML + "---\n: [}\n", podA},
		"comments and one separator":       {"# a\n\n---\n" + podYAML, podA},
		"an empty first document":          {"---\n---\n" + podYAML, ""},
		"a pod after another kind":         {"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\n" + podYAML, ""},
		"a List":                           {`{"apiVersion": "v1", "kind": "List", "items": [` + podJSON + "]}", ""},
		"a PodList":                        {`{"apiVersion": "v1", "kind": "PodList", "items": [` + podJSON + "]}", ""},
		"another version":                  {strings.Replace(podYAML, "v1", "v2", 1), ""},
		"no version":                       {strings.TrimPrefix(podYAML, "apiVersion: v1\n"), ""},
		"no name":                          {strings.Replace(podYAML, "name: a", "generateName: a", 1), ""},
		"an unknown field":                 {podYAML + "colour: red\n", podA},
		"Name is not name":                 {strings.Replace(podYAML, "name: a", "Name: a", 1), ""},
		"Namespace is not namespace":       {podNamed("a\n  Namespace: b"), podA},
		"the decoder takes Kind for kind":  {strings.Replace(podYAML, "kind", "Kind", 1), podA},
		"a repeated key's last value":      {podNamed("b\n  name: a"), podA},
		"empty":                            {"", ""},
		"not YAML":                         {"\x00\x01: [", ""},
		"a field of the wrong type":        {podYAML + "  hostNetwork: maybe\n", ""},
		"well-formed, though invalid":      {"apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n", podA},
		"a name that YAML takes for true":  {podNamed("y"), ""},
		"a namespace":                      {podNamed("a\n  namespace: kube-system"), "kube-system/a-node"},
		"an empty namespace":               {podNamed("a\n  namespace: ''"), podA},
		"a uid and a node change no names": {podNamed("a\n  uid: u") + "  nodeName: other\n", podA},
	} {
		t.Run(name, func(t *testing.T) { assertLoads(t, c.text, c.want) })
	}
}

func TestAPodThatRefersToTheAPIIsSkipped(t *testing.T) {
	volume := func(source string) string { return "volumes: [{name: v, " + source + "}]" }
	specs := map[string]string{
		"serviceAccountName: s":                                                        "",
		"serviceAccount: s":                                                            "",
		"resourceClaims: [{name: r}]":                                                  "",
		"imagePullSecrets: [{name: s}]":                                                "",
		"imagePullSecrets: [{}]":                                                       podA,
		"containers: [{envFrom: [{secretRef: {name: s}}]}]":                            "",
		"initContainers: [{envFrom: [{configMapRef: {name: c}}]}]":                     "",
		"containers: [{env: [{valueFrom: {secretKeyRef: {name: s}}}]}]":                "",
		"initContainers: [{env: [{valueFrom: {configMapKeyRef: {name: c}}}]}]":         "",
		"containers: [{env: [{value: v}, {valueFrom: {fieldRef: {}}}]}]":               podA,
		volume("projected: {sources: [{downwardAPI: {}}]}"):                            podA,
		volume("projected: {sources: [{downwardAPI: {}}, {serviceAccountToken: {}}]}"): "",
	}
	for _, source := range []string{"secret", "configMap", "persistentVolumeClaim", "ephemeral", "csi", "glusterfs", "azureFile"} {
		specs[volume(source+": {}")] = ""
	}
	for _, source := range []string{"secret", "configMap", "clusterTrustBundle", "podCertificate"} {
		specs[volume("projected: {sources: [{"+source+": {}}]}")] = ""
	}
	for _, source := range []string{"hostPath", "emptyDir", "downwardAPI", "nfs", "image"} {
		specs[volume(source+": {}")] = podA
	}
	for _, source := range []string{"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"} {
		specs[volume(source+": {secretRef: {name: s}}")] = ""
		specs[volume(source+": {secretRef: {}}")] = podA
		specs[volume(source+": {}")] = podA
	}
	for spec, want := range specs {
		t.Run(spec, func(t *testing.T) {
			assertLoads(t, "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  "+spec, want)
		})
	}
}

func TestAFolderIsReadAsTheKubeletReadsIt(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		links map[string]string
		path  string
		want  string
	}{
		"an empty folder":      {},
		"one file, if hidden":  {files: map[string]string{".a": podYAML, "b": podNamed("b")}, path: ".a", want: podA},
		"hidden names":         {files: map[string]string{".a.yaml": podYAML, ".a.yaml.swp": podYAML}},
		"any extension":        {files: map[string]string{"a.bak": podYAML, "b~": podNamed("b"), "c": podNamed("c")}, want: podA + " default/b-node default/c-node"},
		"a subfolder":          {files: map[string]string{"sub/a.yaml": podYAML}},
		"the same pod twice":   {files: map[string]string{"a": podYAML, "b": podNamed("a\n  namespace: default")}, want: podA},
		"one name, two spaces": {files: map[string]string{"a": podYAML, "b": podNamed("a\n  namespace: b")}, want: "b/a-node " + podA},
		"a link to a file":     {files: map[string]string{"..data/a": podYAML}, links: map[string]string{"a": "..data/a"}, want: podA},
		"a link to a folder":   {files: map[string]string{".sub/a": podYAML}, links: map[string]string{"sub": ".sub"}},
		"a link as the path":   {files: map[string]string{".sub/a": podYAML}, links: map[string]string{"sub": ".sub"}, path: "sub", want: podA},
		"links to nothing":     {files: map[string]string{"z": podYAML}, links: map[string]string{"gone": "nothing", "loop": "loop", "through": "z/z"}, want: podA},
	} {
		t.Run(name, func(t *testing.T) {
			dir := folder(t, c.files)
			for link, target := range c.links {
				require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
			}
			pods, _ := load(t, filepath.Join(dir, c.path))
			assert.Equal(t, c.want, pods)
		})
	}
}

// To open the pipe would hang, and to open the socket would fail.
func TestSpecialFilesAreSkippedUnopened(t *testing.T) {
	t.Chdir(folder(t, map[string]string{"a": podYAML})) // a socket's path must be short
	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	require.NoError(t, os.Symlink(os.DevNull, "device"))
	socket, err := net.Listen("unix", "socket")
	require.NoError(t, err)
	defer socket.Close()

	pods, notes := load(t, ".")
	assert.Equal(t, podA, pods)
	for _, name := range []string{"pipe", "device", "socket"} {
		assert.Contains(t, notes, fmt.Sprintf("%q as the kubelet does: it is not a regular file", name))
	}
}

func TestNotesDoNotQuoteAFile(t *testing.T) {
	_, notes := load(t, folder(t, map[string]string{"a": "password: hunter2", "b": "hunter2: *hunter2"}))
	assert.Equal(t, 2, strings.Count(notes, "skipping"))
	assert.NotContains(t, notes, "hunter2")
}
