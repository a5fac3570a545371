// Command podprogram is what the tests' real pods run.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"

func main() {
	var err error
	switch os.Args[1] {
	case "serve":
		err = serve()
	case "get":
		err = request(http.MethodGet, os.Args[2], "")
	case "lookup":
		var addresses []string
		addresses, err = net.LookupHost(os.Args[2])
		fmt.Println(addresses)
	case "detect":
		err = detect()
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		log.Fatal(err)
	}
}

// serve has the container's files on port 8080.
func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", ":8080")
	if err != nil {
		return err
	}
	version, _ := os.ReadFile("/version") // not every image has one
	fmt.Println("serving version", string(version))
	server := &http.Server{Handler: http.FileServer(http.Dir("/")), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// request prints the answer. Over TLS it is the pod's ServiceAccount, and trusts the cluster's authority alone.
func request(method, url, patch string) error {
	message, err := http.NewRequest(method, url, strings.NewReader(patch))
	if err != nil {
		return err
	}
	if strings.HasPrefix(url, "https:") {
		token, err := os.ReadFile(serviceAccount + "token")
		if err := errors.Join(err, os.Setenv("SSL_CERT_FILE", serviceAccount+"ca.crt")); err != nil {
			return err
		}
		message.Header.Set("Authorization", "Bearer "+string(token))
		message.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}}
	answer, err := client.Do(message)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	_, err = io.Copy(os.Stdout, answer.Body)
	return err
}

// detect stands in for node-problem-detector: it publishes the result of the real check.
func detect() error {
	url := "https://kubernetes.default/api/v1/nodes/" + os.Getenv("NODE_NAME") + "/status"
	for previous := ""; ; time.Sleep(time.Second) {
		check := exec.Command("static-pod-check")
		message, _ := check.Output() // its status is the result
		status := map[int]string{0: "False", 1: "True", 2: "Unknown"}[check.ProcessState.ExitCode()]
		patch := fmt.Sprintf(`{"status": {"conditions": [{"type": "StaticPodsMissing", "status": %q, "message": %q}]}}`, status, strings.TrimSpace(string(message)))
		if patch == previous {
			continue
		}
		if err := request(http.MethodPatch, url, patch); err != nil {
			return err
		}
		previous = patch
	}
}
