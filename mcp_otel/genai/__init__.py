"""Model calls: sampling, its policy and audit, provider calls and their cost."""
