apiGroup: v1
kind: Pod
name: running
stages:
  - stage: crash
    weight: 20
    delay: [1000000000, 2000000000]
    next:
      - {kind: event, type: Warning, reason: Crashed, message: On purpose}
      - kind: patch
        subresource: status
        type: application/merge-patch+json
        data:
          status:
            hostIP: <NodeIPWith("a")>
            containerStatuses: [{name: "y", state: {terminated: {exitCode: 137, finishedAt: <Now>}}}]
