-- The table of the guides to expressions, routing and several sources.
CREATE TABLE IF NOT EXISTS shop.account (id int PRIMARY KEY, email text, tenant text, joined date, churn double);
