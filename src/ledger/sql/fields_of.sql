-- Returns a JSON object's members as text, so that two objects can be compared. PostgreSQL rejects some \u escapes,
-- such as a zero byte's, so every \u escape is first rewritten in a way that keeps different strings different.
create or replace function fields_of(object text) returns table (name text, value text) language sql immutable as $$
  select key, value::text from json_each(replace(replace(object, '%', '%25'), '\u', '\/%u')::json)
$$;
revoke execute on function fields_of from public;
