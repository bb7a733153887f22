"""Why a task has no optimum: conditions that conflict, or a ray along which it improves."""
