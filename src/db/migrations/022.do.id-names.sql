-- What the IDs among an approval's bound values stand for, by field. Null if none is known.
alter table approvals add column names json;
