// Package junit writes results in the XML format that CI systems display.
package junit

import (
	"encoding/xml"
	"fmt"
	"io"
	"time"

	"github.com/crdlink/crdlink/internal/kube/printable"
)

// Verdict is how a case ended.
type Verdict int

// The verdicts.
const (
	Passed Verdict = iota
	Failed
	Skipped
)

// Case is one result.
type Case struct {
	Name    string
	Verdict Verdict
	Cause   string
	Time    time.Duration
}

type suite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Errors   int        `xml:"errors,attr"`
	Skipped  int        `xml:"skipped,attr"`
	Time     string     `xml:"time,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    string   `xml:"time,attr"`
	Failure *outcome `xml:"failure"`
	Skipped *outcome `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

type outcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", max(d, 0).Seconds()) }

// Write writes one suite.
func Write(out io.Writer, name string, took time.Duration, cases []Case) error {
	s := suite{Name: name, Tests: len(cases), Time: seconds(took)}
	for _, c := range cases {
		cause := printable.Text(c.Cause)
		written := testCase{Name: printable.Text(c.Name), Class: name, Time: seconds(c.Time)}
		told := &outcome{Message: fmt.Sprintf("%.500s", printable.Line(c.Cause)), Text: cause}
		switch c.Verdict {
		case Passed:
			written.Output = cause
		case Failed:
			written.Failure = told
			s.Failures++
		case Skipped:
			written.Skipped = told
			s.Skipped++
		}
		s.Cases = append(s.Cases, written)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   suite
	}{Suite: s}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, text)
	}
	return err
}
