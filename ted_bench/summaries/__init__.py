"""The English sentences that describe the results of analysis/."""
