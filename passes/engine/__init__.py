"""The rewrite engine: matching, guards, patches, history, verdicts and remarks."""
