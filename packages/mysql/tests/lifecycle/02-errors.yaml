apiVersion: apps/v1
kind: StatefulSet
