/** Defines the schema of `graphql_names` in SKILL.md. */
import { z } from 'zod';
import { PLACEHOLDER } from '../../engine/request/formats/graphql-names.js';

const EXAMPLE = 'repository.issue: "{repository.name}#{issue.number}"';

function faultIn(path: string, template: string): string | undefined {
  if (!/^\w+(\.\w+)*$/.test(path)) return `must be a path of fields, as in ${EXAMPLE}`;
  const parts = template.split(PLACEHOLDER);
  if (parts.length === 1 || parts.some((part) => /[{}]/.test(part))) {
    return 'must have an argument in braces, such as {repository.name}, or a field, such as {number}';
  }
  const fields = path.split('.');
  const stray = parts.find(
    (part, index) =>
      index % 2 === 1 && part.includes('.') && fields.filter((field) => part.startsWith(`${field}.`)).length !== 1,
  );
  return stray && `{${stray}} must start with a field that is in the path exactly once`;
}

export const graphqlNames = z
  .record(
    z.string(),
    z.string(`must be text in quotes, as in ${EXAMPLE}`),
    `must give a name for each path, as in ${EXAMPLE}`,
  )
  .superRefine((templates, context) => {
    for (const [path, template] of Object.entries(templates)) {
      const message = faultIn(path, template);
      if (message) context.addIssue({ code: 'custom', path: [path], message });
    }
  });
