package load

import (
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"

	"github.com/crdlink/crdlink/internal/tilt"
)

// placeReply holds where a program on the host listens, and keeps its file.
type placeReply struct {
	Port int    `json:"port,omitempty"`
	Path string `json:"path,omitempty"`
}

// The kernel gives none of these ports to outgoing connections, so one stays free until its row starts.
// Port takes from the first portCount, and Home from the next.
const firstPort, portCount = 11000, 4500

// Home answers with a port and a file that are the same whenever this project runs on this cluster, for
// a server that pods know by its address and that `tilt down` has to find as `tilt up` left it.
func Home(in io.Reader, out io.Writer) error {
	return Answer(in, out, func(c Call) (placeReply, error) {
		session := c.Tilt.Session()
		config, err := session.Kubeconfig().ClientConfig()
		if err != nil {
			return placeReply{}, fmt.Errorf("reading the kubeconfig: %w", err)
		}
		id := tilt.ShortHash(session.Project, c.Row, config.Host, string(config.CAData))
		path, err := tilt.PrivatePath(id + ".json")
		return placeReply{Port: firstPort + portCount + int(crc32.ChecksumIEEE([]byte(id))%portCount), Path: path}, err
	})
}

// Port answers with a free loopback port, for a host controller's health check.
func Port(in io.Reader, out io.Writer) error {
	return Answer(in, out, func(Call) (placeReply, error) {
		var err error
		for range 100 {
			port := firstPort + rand.IntN(portCount)
			var listener net.Listener
			listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err == nil {
				return placeReply{Port: port}, listener.Close()
			}
		}
		return placeReply{}, fmt.Errorf("finding a free port: %w", err)
	})
}
