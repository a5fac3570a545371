package host

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

func TestAGRPCProbeAsksTheHealthService(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, answers := grpc.NewServer(), health.NewServer()
	healthv1.RegisterHealthServer(server, answers)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	answers.SetServingStatus("busy", healthv1.HealthCheckResponse_NOT_SERVING)

	assert.NoError(t, probeGRPC(t.Context(), listener.Addr().String(), ""))
	assert.Error(t, probeGRPC(t.Context(), listener.Addr().String(), "busy"))
	assert.Error(t, probeGRPC(t.Context(), listener.Addr().String(), "unknown"))
}

func TestARefusalThatIsNotRepeatedIsForgotten(t *testing.T) {
	r := &refusals{identity: &identity{user: "me"}}
	assert.False(t, r.note(`pods is forbidden: User "other" cannot list resource "pods" in API group "" at the cluster scope`))
	require.True(t, r.note(`{"error":"leases.x.io \"a\" is forbidden: User \"me\" cannot get resource \"leases\" in API group \"x.io\" in the namespace \"ns\""}`))
	key := access{verb: "get", group: "x.io", resource: "leases", namespace: "ns", name: "a"}
	require.Contains(t, r.seen, key)
	r.seen[key] = complaint{count: 1, at: time.Now().Add(-2 * complaintMemory)}
	assert.Empty(t, r.standing(t.Context()))
}
