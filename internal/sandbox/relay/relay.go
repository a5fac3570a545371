// Package relay joins connections.
package relay

import (
	"context"
	"io"
	"net"
	"sync"
)

// Serve calls handle for each connection, and then closes it. It returns once ctx has ended or the listener has failed, with every connection closed.
func Serve(ctx context.Context, listener net.Listener, handle func(context.Context, net.Conn)) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		connections.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			handle(ctx, conn)
		})
	}
}

// Forward is Serve that joins each connection to a new one to address.
func Forward(ctx context.Context, listener net.Listener, network, address string) error {
	return Serve(ctx, listener, func(ctx context.Context, conn net.Conn) {
		if target, err := new(net.Dialer).DialContext(ctx, network, address); err == nil {
			Join(conn, conn, target)
		}
	})
}

// Join copies both ways until either side ends, and closes both. It reads conn through input, which may have a buffer.
// What it carries is TLS or HTTP, which have no use for a half-closed connection.
func Join(conn net.Conn, input io.Reader, target net.Conn) {
	var upstream sync.WaitGroup
	upstream.Go(func() {
		_, _ = io.Copy(target, input)
		_ = target.Close()
	})
	_, _ = io.Copy(conn, target)
	_ = conn.Close()
	upstream.Wait()
}
