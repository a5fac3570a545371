package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
)

var (
	commandsSection = regexp.MustCompile(`(?ms)^Available Commands:\n(.*?)\n\n`)
	commandLine     = regexp.MustCompile(`(?m)^  (\S+)`)
	flagLine        = regexp.MustCompile(`(?m)^(?:  (-\w), | {6})(--[\w-]+)`)
)

// programNames lists the commands and flags that a program's help shows. Hidden commands are private.
func programNames(mainFile string) ([]string, error) {
	folder := filepath.Dir(mainFile)
	program := filepath.Join(folder, "..", "..", "bin", filepath.Base(folder))
	return commandNames(program, nil)
}

func commandNames(program string, words []string) ([]string, error) {
	help, err := askForHelp(program, words)
	if err != nil {
		return nil, fmt.Errorf("running %s %s --help (has `make build` run?): %w\n%s", program, strings.Join(words, " "), err, help)
	}
	command := strings.Join(slices.Concat([]string{"command", filepath.Base(program)}, words), " ")
	names := []string{command}

	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		short, long := match[1], match[2]
		names = append(names, command+" "+long)
		if short != "" {
			names = append(names, command+" "+long+" "+short)
		}
	}
	if slices.Contains(names, command+" --namespace") {
		for _, flag := range acceptedKubectlFlags(program, words) {
			names = append(names, command+" "+flag)
		}
	}

	for _, subcommand := range commandLine.FindAllStringSubmatch(commandsSection.FindString(help), -1) {
		more, err := commandNames(program, append(slices.Clone(words), subcommand[1]))
		if err != nil {
			return nil, err
		}
		names = append(names, more...)
	}
	return names, nil
}

// acceptedKubectlFlags finds the connection flags, such as --as, that work although the help leaves them out.
func acceptedKubectlFlags(program string, words []string) (accepted []string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&clientcmd.ConfigOverrides{}, flags, clientcmd.RecommendedConfigOverrideFlags(""))
	flags.VisitAll(func(flag *pflag.Flag) {
		// 1 is a valid value of every type that they have.
		if _, err := askForHelp(program, append(slices.Clone(words), "--"+flag.Name+"=1")); err == nil {
			accepted = append(accepted, "--"+flag.Name)
		}
	})
	return accepted
}

func askForHelp(program string, arguments []string) (string, error) {
	help, err := exec.Command(program, append(slices.Clone(arguments), "--help")...).CombinedOutput()
	return string(help), err
}
