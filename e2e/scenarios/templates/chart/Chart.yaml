apiVersion: v2
name: widget
version: 0.1.0
