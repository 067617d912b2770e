-- What the last OpenAPI import suggested for a skill. The next one tells a person's edits from the document's by it.
alter table workspace_skills add column import_record json;
