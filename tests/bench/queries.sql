CREATE TABLE people(id INTEGER PRIMARY KEY, name TEXT, town INTEGER, score REAL);
CREATE TABLE orders(id INTEGER PRIMARY KEY, person INTEGER, item TEXT, price INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
INSERT INTO people SELECT i, printf('person-%x', i * 2654435761 % 1000003), i * 7 % 211, i * 31 % 997 / 10.0 FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000)
INSERT INTO orders SELECT i, i * 48271 % 10000 + 1, 'item ' || (i * 13 % 1009), i * 17 % 500 FROM n;
CREATE INDEX by_person ON orders(person);
CREATE INDEX by_name ON people(name);
SELECT town, count(*), sum(price) FROM people JOIN orders ON person = people.id GROUP BY town ORDER BY 3 DESC, 1 LIMIT 5;
SELECT item, avg(price) FROM orders WHERE item LIKE '%7%' GROUP BY item ORDER BY 2, 1 LIMIT 5;
SELECT name, rank() OVER (PARTITION BY town ORDER BY score) AS place FROM people ORDER BY place DESC, name LIMIT 5;
UPDATE orders SET price = price + 1, person = person % 9000 + 1 WHERE id % 3 = 0;
DELETE FROM orders WHERE person IN (SELECT id FROM people WHERE score < 20);
SELECT count(*), sum(price), count(DISTINCT item) FROM orders;
