# Any setting can go here. Those that hold a password belong in the Secret `livefactors`:
#   kubectl create secret generic livefactors --from-env-file=secrets.env
# where secrets.env has LIVEFACTORS_REDIS=..., and LIVEFACTORS_KAFKA_PASSWORD=... if needed.
apiVersion: v1
kind: ConfigMap
metadata:
  name: livefactors
data:
  LIVEFACTORS_KAFKA: kafka:9092
  LIVEFACTORS_TOPIC: events
  LIVEFACTORS_MODEL: default
  LIVEFACTORS_LOG_FORMAT: json
