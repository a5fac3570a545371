// Command score measures the judge on labelled objects, as `crdlink status --offline` would judge them.
//
// Each line of the file is {"label": ..., "object": ...}. The label Healthy means ready; any other does not.
package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/link/readiness"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "score:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("score", flag.ExitOnError)
	misses := flags.Bool("misses", false, "list the objects that were misjudged")
	only := flags.String("groups", "", "score only the `tuning` or the held-out API groups")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() != 1 || *only != "" && *only != tuning && *only != heldOut {
		return errors.New("usage: score [-misses] [-groups tuning|held-out] CASES.jsonl")
	}
	cases, err := readCases(flags.Arg(0))
	if err != nil {
		return err
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JUDGE\tGROUPS\tACCURACY\tFALSE READY\tFALSE NOT-READY")
	var missed []string
	full := &readiness.Judge{}
	for _, judge := range []struct {
		name string
		*readiness.Judge
	}{{"with built-in rules", full}, {"generic rules only", full.WithoutRules()}} {
		tallies := map[string]*tally{all: {}, tuning: {}, heldOut: {}}
		for _, c := range cases {
			obj := &unstructured.Unstructured{Object: c.Object}
			part := partOf(obj.GroupVersionKind().Group)
			if *only != "" && part != *only {
				continue
			}
			result := judge.Object(obj, nil)
			healthy := c.Label == "Healthy"
			ready := result.Verdict == readiness.Ready
			tallies[all].add(healthy, ready)
			tallies[part].add(healthy, ready)
			if healthy != ready {
				missed = append(missed, fmt.Sprintf("%s: case %d, %s, labelled %s, judged %s: %s",
					judge.name, c.number, obj.GroupVersionKind().GroupKind(), c.Label, result.Verdict, result.Message))
			}
		}
		for _, part := range []string{all, tuning, heldOut} {
			if *only == "" || part == *only {
				fmt.Fprintf(table, "%s\t%s\t%s\n", judge.name, part, tallies[part])
			}
		}
	}
	if err := table.Flush(); err != nil || !*misses {
		return err
	}
	for _, line := range missed {
		fmt.Fprintln(out, line)
	}
	return nil
}

const (
	all     = "all"
	tuning  = "tuning"
	heldOut = "held-out"
)

// partOf holds out about a third of the API groups, to show how the rules do on operators they were not tuned on.
func partOf(group string) string {
	if sha256.Sum256([]byte(group))[0]%3 == 0 {
		return heldOut
	}
	return tuning
}

type labelled struct {
	Label  string         `json:"label"`
	Object map[string]any `json:"object"`
	number int
}

func readCases(path string) ([]labelled, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(unicode.UTF8BOM.NewDecoder().Reader(bytes.NewReader(text)))
	var cases []labelled
	for {
		c := labelled{number: len(cases) + 1}
		switch err := decoder.Decode(&c); {
		case errors.Is(err, io.EOF) && len(cases) > 0:
			return cases, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s holds no cases", path)
		case err != nil:
			return nil, fmt.Errorf("%s, case %d: %w", path, c.number, err)
		case c.Label == "" || c.Object == nil:
			return nil, fmt.Errorf("%s, case %d: it needs a label and an object", path, c.number)
		}
		cases = append(cases, c)
	}
}

type tally struct{ healthy, others, falseReady, falseNotReady int }

func (t *tally) add(healthy, ready bool) {
	if healthy {
		t.healthy++
	} else {
		t.others++
	}
	switch {
	case ready && !healthy:
		t.falseReady++
	case healthy && !ready:
		t.falseNotReady++
	}
}

func (t *tally) String() string {
	total := t.healthy + t.others
	return share(total-t.falseReady-t.falseNotReady, total) + "\t" + share(t.falseReady, t.others) + "\t" + share(t.falseNotReady, t.healthy)
}

func share(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%% (%d/%d)", 100*float64(part)/float64(whole), part, whole)
}
