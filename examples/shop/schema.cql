CREATE TYPE IF NOT EXISTS shop.line (sku text, quantity int, price decimal);

CREATE TABLE IF NOT EXISTS shop.orders (
    order_id int PRIMARY KEY, customer_id int, status text, placed_at timestamp, lines frozen<list<frozen<line>>>);

CREATE TABLE IF NOT EXISTS shop.orders_by_customer (
    customer_id int, placed_at timestamp, order_id int, status text,
    PRIMARY KEY (customer_id, placed_at, order_id)) WITH CLUSTERING ORDER BY (placed_at DESC, order_id ASC);

CREATE TABLE IF NOT EXISTS shop.orders_by_status (
    status text, day date, order_id int, customer_id int, PRIMARY KEY ((status, day), order_id));

CREATE TABLE IF NOT EXISTS shop.items_by_order (
    order_id int, position int, sku text, amount decimal, status text STATIC, PRIMARY KEY (order_id, position));

CREATE TABLE IF NOT EXISTS shop.customers (customer_id int PRIMARY KEY, name text, email text);

CREATE TABLE IF NOT EXISTS shop.customers_by_email (email text PRIMARY KEY, customer_id int, name text);
