package tilt

import "context"

func (h *helper) watchNative(ctx context.Context) {}
