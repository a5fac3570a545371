package main

import (
	"fmt"
	"log"
	"net/http"
)

const build = "first build"

func main() {
	http.HandleFunc("/build", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, build) })
	http.Handle("/", http.FileServer(http.Dir("/tmp/pages")))
	log.Print(build, " is serving")
	log.Fatal(http.ListenAndServe(":8080", nil))
}
