# The Job that checks the page is removed again.
apiVersion: batch/v1
kind: Job
