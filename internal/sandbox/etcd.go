package sandbox

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// etcdServer is an embedded etcd behind a listener of our own, so that its
// address is known before it starts, and it opens no peer or HTTP port.
type etcdServer struct {
	dir      string
	listener net.Listener
	log      *os.File
	etcd     *embed.Etcd
	grpc     *grpc.Server
	// afterWrite, if set, gets the key of each stored write before the API server hears of its success.
	afterWrite func(ctx context.Context, key string)
}

func listenForEtcd(dir string) (*etcdServer, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, fmt.Errorf("finding a free port for etcd: %w", err)
	}
	return &etcdServer{dir: dir, listener: listener}, nil
}

func (s *etcdServer) url() string {
	return "https://" + s.listener.Addr().String()
}

// start returns once etcd serves, and calls onDeath when it no longer does.
func (s *etcdServer) start(ctx context.Context, tlsConfig *tls.Config, onDeath func(error)) (err error) {
	s.log, err = openLog(filepath.Join(s.dir, "etcd.log"))
	if err != nil {
		return err
	}
	cfg := embed.NewConfig()
	cfg.Dir = filepath.Join(s.dir, "etcd")
	cfg.ListenPeerUrls, cfg.ListenClientUrls = nil, nil
	cfg.UnsafeNoFsync = true
	cfg.TickMs, cfg.ElectionMs = 20, 100 // a lone member waits out one election before it serves
	cfg.WatchProgressNotifyInterval = 5 * time.Second
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(
		zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(s.log), zapcore.WarnLevel)))
	s.etcd, err = embed.StartEtcd(cfg)
	if err != nil {
		return died("etcd", err, s.log.Name())
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
	case <-s.etcd.Server.StopNotify():
		return died("etcd", nil, s.log.Name())
	case <-ctx.Done():
		return fmt.Errorf("waiting for etcd: %w", context.Cause(ctx))
	}

	// gRPC's default policy drops clients that ping as often as the API server does.
	s.grpc = v3rpc.Server(s.etcd.Server, tlsConfig, s.reportWrites,
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))
	go func() { onDeath(died("etcd", s.grpc.Serve(s.listener), s.log.Name())) }()
	go func() {
		<-s.etcd.Server.StopNotify()
		onDeath(died("etcd", nil, s.log.Name()))
	}()
	return nil
}

// reportWrites looks only at transactions, since the API server changes objects in no other way.
func (s *etcdServer) reportWrites(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	response, err := handle(ctx, request)
	txn, isTxn := request.(*etcdserverpb.TxnRequest)
	result, _ := response.(*etcdserverpb.TxnResponse)
	if err != nil || s.afterWrite == nil || !isTxn || !result.GetSucceeded() {
		return response, err
	}
	for _, op := range txn.GetSuccess() {
		if put := op.GetRequestPut(); put != nil {
			s.afterWrite(ctx, string(put.GetKey()))
		}
		if deletion := op.GetRequestDeleteRange(); deletion != nil {
			s.afterWrite(ctx, string(deletion.GetKey()))
		}
	}
	return response, nil
}

func (s *etcdServer) stop() error {
	if s.grpc != nil {
		s.grpc.Stop()
	}
	_ = s.listener.Close() // gRPC has closed it, if it got that far
	if s.etcd != nil {
		s.etcd.Close()
	}
	if s.log == nil {
		return nil
	}
	return s.log.Close()
}
