package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/internal/testenv"
)

// Every key and value in these tests has one of these in it, or its base64.
var secretText = regexp.MustCompile(`(?i)zq|enF6|7362|5194`)

const secretHead = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n"

func TestAMistakeInASecretIsExplainedAndNotQuoted(t *testing.T) {
	s := newShell(t)
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: fixed}, immutable: true}")
	for text, want := range map[string]string{
		secretHead + "stringData: {p:zqzq}":                                                                        "stdin:1: a key under data or stringData has more than letters.*put a space after its colon",
		secretHead + "stringData:\n  p:zqzq":                                                                       "stdin:1: stringData is not a map; write it",
		secretHead + "stringData: {zqzq: 73625194}":                                                                "stdin:1: a value under stringData is not a string; put it in quotes",
		secretHead + "stringData: {zqa: 1, zqb: true}":                                                             "stdin:1: a value under stringData is not a string",
		secretHead + "stringData:\nzqzq: zq":                                                                       "stdin:1: it has a field that a Secret does not have",
		secretHead + "data: {zqzq: zq!zq}":                                                                         "stdin:1: a value under data is not base64",
		secretHead + "stringData: {p: *zqzq}":                                                                      `stdin:1: not valid YAML.*put a value that starts with "\*" in quotes`,
		secretHead + "stringData: {73625194: a, '73625194': b}":                                                    "stdin:1: a key is written in two ways",
		secretHead + "    p:zqzq":                                                                                  "stdin:1: metadata.name of the Secret is more than one word",
		secretHead + "  labels: {zqzq: 1}":                                                                         "stdin:1: metadata.labels.* is not a string",
		secretHead + "  labels: {a: zq zq}":                                                                        "stdin:1: the API server finds metadata.labels invalid; `kubectl apply",
		secretHead + "type: kubernetes.io/tls\nstringData: {zq: zq}":                                               `stdin:1: data\[tls.crt\] is required`,
		secretHead + "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: zq}":                   "stdin:1: the API server finds data invalid",
		"apiVersion: v1\n  zqzq\nkind: Secret":                                                                     "stdin:1: the Secret has apiVersion …",
		"apiVersion: v1\nkind: Secret\n  zqzq":                                                                     "stdin:1: the object's kind is more than one word",
		"{apiVersion: v1, kind: Secret, metadata: {name: fixed}, immutable: true, stringData: {zq: zq}}":           "stdin:1: data cannot be changed; undo the edit",
		"kind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: s}, data: {p:zqzq}}":                "stdin:3: a key under data",
		`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"p" "zqzq"}}`:            "stdin:1: not valid YAML",
		`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"p: zqzq"}}`:             "stdin:1: a key under data",
		`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {{"password": "zq zq"}}}`: "stdin:1: not valid YAML",
	} {
		output := s.run("apply -f -", text).Fails().Output()
		assert.Regexp(t, want, output)
		assert.NotRegexp(t, secretText, strings.ReplaceAll(output, s.Namespace, ""))
	}
}

func TestASecretInPlaceOfAPathIsNotQuoted(t *testing.T) {
	for _, path := range []string{`{"stringData":{"p":"zqzq"}}`, "{stringData: {p: zqzq}}", "{p:" + strings.Repeat("zq", 500) + "}", "p: zqzq\nkind: Secret"} {
		output := testenv.Start(t, offline(t, "", "-f", path)).Fails().Output()
		assert.Contains(t, output, "-f -")
		assert.NotContains(t, output, "zqzq")
	}
}

func TestAPolicyThatEchoesASecretIsRedacted(t *testing.T) {
	s := newShell(t)
	for _, action := range []string{"Warn", "Deny"} {
		name := "NAMESPACE-" + strings.ToLower(action)
		s.run("apply -f -", fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {objectSelector: {matchLabels: {x: %[2]s}}, resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [secrets]}]},
  validations: [{expression: "false", messageExpression: "'too short: ' + object.data.map(k, k + '=' + string(object.data[k]))[0]"}]}}`, name, action),
			fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [%[2]s]}}`, name, action)).Succeeds()
		var output string
		testenv.Until(t, "the policy is in force", func() bool {
			process := s.run("apply -f -", secretHead+"  labels: {x: "+action+"}\nstringData: {zqkey: zqzqzq}")
			process.Wait()
			output = process.Output()
			return strings.Contains(output, "too short")
		})
		assert.Contains(t, output, "too short: [redacted]")
		assert.NotRegexp(t, secretText, strings.ReplaceAll(output, s.Namespace, ""))
	}
}

func TestNoMutationOfASecretIsQuoted(t *testing.T) {
	s := shell{testenv.NewWorld(t, shared.Cluster(t)), t.TempDir()}
	const json = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s"},"stringData":{"zqa":"zqzq zq","zqb":"73625194"},"data":{"zqc":"enF6cXpx"}}`
	originals := []string{
		json, `{"kind":"List","items":[` + json + `]}`, strings.NewReplacer(`"7`, "'7", `4"`, "4'", `"`, "", ":", ": ").Replace(json),
		secretHead + "stringData:\n  zqa: zqzq\n  zqb: '73625194'\n  zqc: |\n    zq zq\ndata:\n  zqd: enF6cXpx\n",
		"stringData:\n  zqa: zqzq\nkind: Secret\ndata:\n  zqd: enF6cXpx\napiVersion: v1\nmetadata:\n  name: s\n",
	}
	punctuation := regexp.MustCompile(`[^\w]`)
	replacements := []string{"", "", " ", "  ", "\n", "\n    ", "\t", ":", ": ", ",", `"`, "'", "{", "}", "[", "]", " *", " &", " !", " !!int ", " ? ", "\n- ", "\n---\n", `\`}
	testenv.CostlyProperty(t, 150, func(t *rapid.T) {
		text := rapid.SampledFrom(originals).Draw(t, "original")
		for range rapid.IntRange(1, 2).Draw(t, "mistakes") {
			at := rapid.SampledFrom(punctuation.FindAllStringIndex(text, -1)).Draw(t, "at")
			text = text[:at[0]] + rapid.SampledFrom(replacements).Draw(t, "replacement") + text[at[1]:]
		}
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, "s.yaml"), []byte(text), 0o600))
		process := s.run("apply -f s.yaml --timeout 2s")
		process.Wait()
		require.NotRegexp(t, secretText, strings.ReplaceAll(process.Output(), s.Namespace, ""), text)
	})
}
