// Command server is the web server of the example's Sites.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	greet := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "Welcome to", os.Getenv("SITE_HOST")) }
	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(greet), ReadHeaderTimeout: time.Minute}
	log.Print("Serving ", os.Getenv("SITE_HOST"))
	log.Fatal(server.ListenAndServe())
}
