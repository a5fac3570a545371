"""kwok's kinds are configuration. Their CRDs declare conditions that nothing writes."""

any_kind = applied
