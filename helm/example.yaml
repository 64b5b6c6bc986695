image: registry.example.com/lastword:0.2.0

settings: |
  [cassandra]
  nodes = ["${CASSANDRA_NODE}"]
  username = "lastword"
  password-env = "CASSANDRA_PASSWORD"

  [kafka]
  brokers = ["kafka:9092"]

  [tables."shop.person"]
  modified = { field = "modified_at" }
  stream.topic = "person"

env:
  CASSANDRA_NODE: cassandra:9042
  LASTWORD_LOG_FORMAT: json
secretEnv:
  CASSANDRA_PASSWORD: {name: cassandra-login, key: password}

serve:
  enabled: true
  token: {name: lastword-token, key: token}

nightly:
  enabled: true
  command: [batch-loader, --table, shop.person, /exports/person]
  exportsClaim: exports
