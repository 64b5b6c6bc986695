-- The keyspace of the demo and the tutorial. One replica suits one local node; a real cluster
-- wants NetworkTopologyStrategy with three in each data centre.
CREATE KEYSPACE IF NOT EXISTS shop
    WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
