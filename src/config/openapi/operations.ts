/** Extracts from an OpenAPI document what a gate needs to know about each operation. */
import type { BodyFormat } from '../../engine/gate.js';
import { HEADER_FIELD, QUERY_FIELD } from '../../engine/request/fields.js';
import { type Address, addressOf, matchesOf, shapeOf } from './addresses.js';
import { type Document, entriesOf, ImportError, listOf, type Node, nodeOf } from './node.js';
import { type Field, fieldsOf, type Spelling, type Walk } from './schemas.js';
import { oneLine, shortList } from './text.js';

export interface ApiOperation {
  /** The method and path as the document writes them. This identifies the operation in a newer document. */
  key: string;
  id: string;
  summary: string;
  description: string;
  method: string;
  path: string;
  matches: string;
  body: BodyFormat[];
  fields: Field[];
  /** Other operations with the same `matches`, which therefore share its gate. */
  twins: ApiOperation[];
  notes: string[];
}

export interface Api {
  title: string;
  hosts: string[];
  /** The field names of the headers and query parameters that carry an API key. */
  credentials: string[];
  operations: ApiOperation[];
  notes: string[];
}

export const MAX_OPERATIONS = 5000;
const MAX_PARAMETERS = 200;
const METHODS = ['GET', 'HEAD', 'OPTIONS', 'POST', 'PUT', 'PATCH', 'DELETE', 'QUERY', 'TRACE'];
const PREFIXES = new Map<unknown, string>([
  ['header', HEADER_FIELD],
  ['query', QUERY_FIELD],
]);

export function apiOf(document: Document, server: string | undefined): Api {
  const { root } = document;
  const unfollowed = new Set<string>();
  const listed = listedIn(document, unfollowed);
  const home = addressOf(root.servers, server);

  const [hosts, unusable, byShape] = [new Set(home.hosts), [] as string[], new Map<string, ApiOperation>()];
  for (const each of listed) {
    const servers = listOf(each.operation.servers ?? each.item.servers);
    const address = servers.length > 0 ? addressOf(servers, server, home) : home;
    const operation = operationOf(document, each, address);
    if (!operation) {
      unusable.push(`${each.method} ${oneLine(each.path, 120)}`);
      continue;
    }
    for (const host of address.hosts) hosts.add(host);
    const shape = shapeOf(operation.matches);
    if (!byShape.get(shape)?.twins.push(operation)) byShape.set(shape, operation);
  }
  if (byShape.size === 0) throw new ImportError('document', 'The document has no path that a gate could match.');

  const credentials = entriesOf(nodeOf(root.components)?.securitySchemes).flatMap(([, written]) => {
    const scheme = document.follow(written, unfollowed);
    return (scheme?.type === 'apiKey' && nameOf(scheme)) || [];
  });
  const notes = notesOn(unfollowed);
  if (unusable.length > 0)
    notes.push(`Left out, since no gate can have such a method or path: ${shortList(unusable)}.`);
  const title = oneLine(nodeOf(root.info)?.title, 200);
  return { title, hosts: [...hosts], credentials, operations: [...byShape.values()], notes };
}

interface Listed {
  method: string;
  path: string;
  item: Node;
  operation: Node;
}

function listedIn(document: Document, unfollowed: Set<string>): Listed[] {
  const listed = entriesOf(document.root.paths).flatMap(([path, value]) => {
    const item = (!path.startsWith('x-') && document.follow(value, unfollowed)) || {};
    const written = [
      ...METHODS.map((method) => [method, item[method.toLowerCase()] ?? item[method]] as const),
      ...entriesOf(item.additionalOperations).map(
        ([method, each]) => [oneLine(method, 20).toUpperCase(), each] as const,
      ),
    ];
    return written.flatMap(([method, each]) => {
      const operation = document.follow(each, unfollowed);
      return operation ? { method, path, item, operation } : [];
    });
  });
  if (listed.length === 0) {
    throw new ImportError('document', ['The document has no operations.', ...notesOn(unfollowed)].join(' '));
  }
  if (listed.length > MAX_OPERATIONS) {
    throw new ImportError('document', `The document has ${listed.length} operations; the most is ${MAX_OPERATIONS}.`);
  }
  return listed;
}

function operationOf(document: Document, listed: Listed, { base }: Address): ApiOperation | undefined {
  const { method, path, item, operation } = listed;
  const walk = { document, unfollowed: new Set<string>() };
  const parameters = [...listOf(item.parameters), ...listOf(operation.parameters)]
    .slice(0, MAX_PARAMETERS)
    .map((each) => document.follow(each, walk.unfollowed) ?? {});
  const spanning = parameters.filter(spansSegments).map(({ name }) => oneLine(name, 100));
  const matches = path.length <= 500 && path.startsWith('/') ? matchesOf(method, base + path, spanning) : undefined;
  if (matches === undefined) return undefined;

  const { body, fields, notes } = bodyOf(walk, operation.requestBody);
  const inner = spanning.filter((name) => matches.includes(`{${name}}`));
  if (inner.length > 0)
    notes.push(`A slash in ${shortList(inner)} must be sent as %2F, or the write counts as unlisted.`);
  return {
    key: `${method} ${shapeOf(path)}`,
    id: oneLine(operation.operationId, 200),
    summary: oneLine(operation.summary ?? item.summary, 200),
    description: oneLine(firstParagraph(operation.description), 400),
    method,
    path,
    matches,
    body,
    fields: [...fields, ...parametersIn(walk, parameters), ...queryStringIn(walk, parameters)],
    twins: [],
    notes: [...notes, ...notesOn(walk.unfollowed)],
  };
}

/** Whether a path parameter may contain unescaped slashes, as GitHub, Azure and OpenAPI 3.2 each mark it. */
function spansSegments(parameter: Node): boolean {
  const marks = ['x-multi-segment', 'x-ms-skip-url-encoding', 'allowReserved'];
  return parameter.in === 'path' && marks.some((mark) => parameter[mark] === true);
}

function firstParagraph(text: unknown): string | undefined {
  return typeof text === 'string' ? text.trim().split(/\n[ \t\r]*\n/, 1)[0] : undefined;
}

function nameOf(parameter: Node): string | undefined {
  const prefix = PREFIXES.get(parameter.in);
  return prefix && typeof parameter.name === 'string' ? prefix + parameter.name : undefined;
}

/**
 * Returns the query and header parameters. An operation's parameter overrides its path's parameter of the same name.
 */
function parametersIn(walk: Walk, all: Node[]): Field[] {
  return [...new Map(all.map((parameter) => [nameOf(parameter), parameter]))].flatMap(([name, parameter]): Field[] => {
    if (name === undefined) return [];
    const { schema = {}, description, required, style } = parameter;
    const [keys, isRequired] = [[String(parameter.name)], required === true];
    const fields = fieldsOf(walk, { name, keys, isRequired, schemas: [{ description }, schema] }, 'form');
    const isPlain = fields.length === 1 && fields[0]?.keys.length === 1;
    if (parameter.in === 'header') {
      return [{ name, keys, isRequired, type: 'scalar', description: oneLine(description, 500), samples: [] }];
    }
    // Unless the style is `deepObject`, each key of an object is sent as a separate parameter.
    const isSpread = !isPlain && style !== 'deepObject' && parameter.explode !== false;
    return fields.map((field) => ({
      ...field,
      name: isSpread
        ? field.name.replace(/(?<=^query:)[^[]*\[([^\]]+)\]/, '$1')
        : field.name.replace(/\[\]\[\]$/, '[]'),
    }));
  });
}

/** OpenAPI 3.2 can describe the whole query as one form. */
function queryStringIn(walk: Walk, parameters: Node[]): Field[] {
  const whole = parameters.findLast((parameter) => parameter.in === 'querystring');
  if (!whole) return [];
  const { body, fields } = bodyOf(walk, whole);
  return body.includes('form') ? fields.map((field) => ({ ...field, name: QUERY_FIELD + field.name })) : [];
}

function bodyOf(walk: Walk, written: unknown): Pick<ApiOperation, 'body' | 'fields' | 'notes'> {
  const content = entriesOf(walk.document.follow(written, walk.unfollowed)?.content).map(([label, media]) => ({
    label: oneLine(label, 100).toLowerCase().replace(/ ?;.*/, ''),
    schema: walk.document.follow(media, walk.unfollowed)?.schema,
  }));
  const json =
    content.find(({ label }) => label === 'application/json') ??
    content.find(({ label }) => /[/+]json$|^\*\/\*$/.test(label));
  const urlencoded = content.find(({ label }) => label === 'application/x-www-form-urlencoded');
  const multipart = content.find(({ label }) => label === 'multipart/form-data');
  const form = multipart ?? urlencoded;
  const forms = [...(urlencoded ? ['form' as const] : []), ...(multipart ? ['multipart' as const] : [])];
  const read = ({ schema }: { schema: unknown }, spelling: Spelling): Field[] =>
    fieldsOf(walk, { name: '', keys: [], isRequired: true, schemas: [schema] }, spelling);

  if (json && form) {
    // A nested key has different names in JSON and in a form, and a policy that tested one name would miss the other.
    const inForm = read(form, 'form');
    const [names, files] = [new Set(inForm.map(({ name }) => name)), inForm.filter(({ isFile }) => isFile)];
    const fields = read(json, 'json')
      .filter((field) => !files.some(({ keys }) => keys[0] === field.keys[0]))
      .map((field): Field => (names.has(field.name) ? field : { ...field, type: 'unknown' }));
    return { body: ['json', ...forms], fields: [...fields, ...files], notes: [] };
  }
  if (form) return { body: forms, fields: read(form, 'form'), notes: [] };
  if (json) return { body: ['json'], fields: read(json, 'json'), notes: [] };
  if (content.length === 0 && walk.unfollowed.size === 0) return { body: ['json'], fields: [], notes: [] };
  const kind = content[0]?.label ?? 'not described';
  return { body: ['opaque'], fields: [], notes: [`Its body (${kind}) cannot be read, so it always takes a person.`] };
}

function notesOn(unfollowed: Set<string>): string[] {
  if (unfollowed.size === 0) return [];
  return [
    `These references lead outside the document or nowhere, and were not followed: ${shortList([...unfollowed])}.`,
  ];
}
