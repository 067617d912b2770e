-- Some APIs refuse with status 200. For those, this is what the proxy found in the response's body.
alter table outcomes add upstream_body text check (upstream_body in ('accepted', 'refused', 'unclear'));
