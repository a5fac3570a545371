"""MinIO. A tenant's state is a sentence, and Initialized is the last."""

def Tenant(obj):
    status = obj.status
    state = str(status.currentState)
    if state == "Initialized":
        return waiting(state, "health is red") if status.healthStatus == "red" else ready(state)
    refused = [words for words in [" not ", "already exists", "different versions"] if words in state.lower()]
    return (failing if refused else waiting)(state)
