apiVersion: website.davit.dev/v1
kind: Website
metadata: {name: site}
spec: {greeting: Welcome}
