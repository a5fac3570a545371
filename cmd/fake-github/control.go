package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/cmd/internal/completion"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
)

func queueCommand(at *fakegithub.Remote) *cobra.Command {
	var (
		job    fakegithub.Job
		labels string
		count  int
	)
	command := &cobra.Command{
		Use:   "queue --address HOST:PORT --repository OWNER/NAME",
		Short: "Queue jobs",
		RunE: func(command *cobra.Command, _ []string) error {
			for label := range strings.SplitSeq(labels, ",") {
				label = strings.TrimSpace(label)
				if label != "" {
					job.Labels = append(job.Labels, label)
				}
			}
			switch {
			case job.Repository == "":
				return errors.New("--repository is required, such as --repository example/app")
			case len(job.Labels) == 0:
				return errors.New("--labels is empty, and no runner takes such a job; give at least self-hosted")
			case count < 1:
				return errors.New("--count must be at least 1")
			case job.Duration <= 0:
				return errors.New("--duration must be more than 0, such as 10s")
			}
			queued, err := at.QueueCopies(command.Context(), job, count)
			if err == nil {
				_, err = fmt.Fprintf(command.OutOrStdout(), "queued in %s: %d of %s each\n", job.Repository, len(queued), job.Duration)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&job.Repository, "repository", "", "the jobs' repository, as `OWNER/NAME`")
	flags.StringVar(&job.Enterprise, "enterprise", "", "the repository's enterprise, whose runners may then take the jobs too")
	flags.StringVar(&labels, "labels", "self-hosted", "the labels that a runner needs, separated by commas")
	flags.IntVar(&count, "count", 1, "how many jobs")
	flags.DurationVar(&job.Duration, "duration", 10*time.Second, "how long each runs")
	return command
}

func statusCommand(at *fakegithub.Remote) *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "status --address HOST:PORT",
		Short: "Show the runners, the jobs and the requests served",
		RunE: func(command *cobra.Command, _ []string) error {
			if output != "text" && output != "json" {
				return fmt.Errorf("--output: %q is neither text nor json", output)
			}
			status, err := at.Status(command.Context())
			if err != nil {
				return err
			}
			if output == "text" {
				return printStatus(command.OutOrStdout(), status)
			}
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(status)
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	completion.OneOf(command, "output", "text", "json")
	return command
}

func printStatus(out io.Writer, status fakegithub.Status) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if len(status.Runners) == 0 {
		fmt.Fprintln(table, "Runners: none")
	} else {
		fmt.Fprintln(table, "RUNNER\tSCOPE\tONLINE\tBUSY\tLABELS")
	}
	for _, r := range status.Runners {
		fmt.Fprintf(table, "%s\t%s\t%t\t%t\t%s\n", r.Name, r.Scope, r.Online, r.Busy(), strings.Join(r.Labels, ","))
	}
	counts := map[string]int{}
	for _, job := range status.Jobs {
		if job.Lost {
			fmt.Fprintf(table, "Lost: job %d of %s, on %s\n", job.ID, job.Repository, job.Runner)
		} else {
			counts[job.Status]++
		}
	}
	fmt.Fprintf(table, "Jobs: %d queued, %d running, %d finished, %d lost\n",
		counts[github.Queued], counts[github.InProgress], counts[fakegithub.Completed], status.LostJobs)
	if waiting := counts[github.Waiting]; waiting > 0 {
		fmt.Fprintf(table, "Waiting for an approval: %d\n", waiting)
	}
	fmt.Fprintf(table, "Requests: %d, of which %d used quota and %d met a rate limit\n", status.Usage.Total(), status.Usage.Quota, status.Usage.Limited)
	return table.Flush()
}
