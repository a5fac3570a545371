"""Prometheus Operator. Its servers follow the conventions; its configuration normally gets no status."""

def _configuration(obj):
    return None if obj.status.bindings else applied(obj)

ServiceMonitor = _configuration
PodMonitor = _configuration
Probe = _configuration
PrometheusRule = _configuration
ScrapeConfig = _configuration
AlertmanagerConfig = _configuration
