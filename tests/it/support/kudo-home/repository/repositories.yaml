# With no repository in use, no test can reach the public one.
repoVersion: v1
repositories: []
