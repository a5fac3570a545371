// Command freeport prints a free loopback port, for the Makefile to give to Tilt.
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
)

func main() {
	prefer := flag.Int("prefer", 0, "port to print if it is free")
	flag.Parse()

	port, err := pick(*prefer)
	if err != nil {
		fmt.Fprintln(os.Stderr, "finding a free port:", err)
		os.Exit(1)
	}
	fmt.Println(port)
}

func pick(port int) (_ int, err error) {
	for range 100 {
		if port != 0 {
			var listener net.Listener
			listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
			if err == nil {
				return port, listener.Close()
			}
		}
		// The kernel gives none of these to outgoing connections, so it stays free until Tilt starts.
		port = 11000 + rand.IntN(19000)
	}
	return 0, err
}
