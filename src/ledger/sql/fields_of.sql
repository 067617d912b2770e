-- A JSON object's members as text, for comparing with another's. PostgreSQL refuses some \u escapes, such as that of a
-- zero byte, so each is first respelt in a way that keeps different strings different.
create or replace function fields_of(object text) returns table (name text, value text) language sql immutable as $$
  select key, value::text from json_each(replace(replace(object, '%', '%25'), '\u', '\/%u')::json)
$$;
revoke execute on function fields_of from public;
