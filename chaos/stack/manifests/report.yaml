apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "* * * * *"
  jobTemplate:
    metadata:
      labels: {app: report}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: shop:1
              command: [sh, -c, "until redis-cli -e -h db scard orders; do sleep 1; done"]
              envFrom:
                - secretRef: {name: db}
              resources: {requests: {cpu: 50m}}
