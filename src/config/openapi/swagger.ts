/** Converts a Swagger 2.0 document to OpenAPI 3.0. */
import { upgradeFromTwoToThree } from '@scalar/openapi-upgrader/2.0-to-3.0';
import { type Document, entriesOf, ImportError, listOf, type Node, nodeOf } from './node.js';

const FORM = 'application/x-www-form-urlencoded';
const METHOD = /^(get|head|options|post|put|patch|delete)$/i;
const [MAX_VALUES, MAX_DEPTH] = [5_000_000, 200];

/** Passes the converter only what a gate needs, so that a mistake in a response definition cannot fail the import. */
export function fromSwagger(document: Document): Node {
  const { info, host, basePath, schemes, definitions, securityDefinitions, paths } = document.root;
  const swagger = {
    swagger: '2.0',
    info,
    host: typeof host === 'string' ? host : undefined,
    basePath: typeof basePath === 'string' ? basePath.replace(/^\/?/, '/') : undefined,
    schemes: listOf(schemes).filter((scheme) => scheme === 'http' || scheme === 'https'),
    definitions: nodeOf(definitions),
    securityDefinitions: Object.fromEntries(entriesOf(securityDefinitions).filter(([, scheme]) => nodeOf(scheme))),
  };
  sizeOf(document.root, 0, new Map());
  const items = entriesOf(paths).map(([path, written]) => [path, itemOf(document, written)] as const);
  const converted = upgradeFromTwoToThree({
    ...swagger,
    paths: Object.fromEntries(items.filter(([, item]) => item)),
  }) as Node;
  // A path that is defined in another file stays a reference, and is reported like any other unresolved one.
  return { ...converted, paths: { ...nodeOf(paths), ...nodeOf(converted.paths) } };
}

function itemOf(document: Document, written: unknown): Node | undefined {
  const item = document.follow(written, new Set());
  const operations = entriesOf(item).flatMap(([method, value]) => {
    const operation = METHOD.test(method) && nodeOf(value);
    return operation ? [[method, operationOf(document, item?.parameters, operation)] as const] : [];
  });
  return item && Object.fromEntries(operations);
}

/**
 * The converter loses shared and referenced bodies, and a form's lists, enums and JSON alternative. So this writes out
 * each operation's parameters in full, and combines its form parameters into one body.
 */
function operationOf(document: Document, shared: unknown, operation: Node): Node {
  const all = [...listOf(shared), ...listOf(operation.parameters)]
    .map((each) => ({ ...(document.follow(each, new Set()) ?? nodeOf(each)) }))
    .filter((parameter) => parameter.in || parameter.$ref);
  const inForm = all.filter((parameter) => parameter.in === 'formData');
  const form = {
    in: 'body',
    schema: {
      properties: Object.fromEntries(inForm.map((parameter) => [String(parameter.name), parameter])),
      required: inForm.filter(({ required }) => required === true).map(({ name }) => name),
    },
  };
  const body = inForm.length > 0 ? form : all.findLast((parameter) => parameter.in === 'body');

  const labels = [operation.consumes ?? document.root.consumes].flat().filter((label) => typeof label === 'string');
  const formLabel = inForm.some(({ type }) => type === 'file') ? 'multipart/form-data' : FORM;
  const namesForm = labels.some((label) => /form-(data|urlencoded)/i.test(label));
  const consumes = body === form && !namesForm ? [formLabel] : labels.length > 0 ? labels : ['application/json'];
  const { operationId, summary, description } = operation;
  const others = all.filter((parameter) => parameter.in !== 'formData' && parameter.in !== 'body');
  return { operationId, summary, description, consumes, parameters: body ? [...others, body] : others };
}

/**
 * Rejects a document that is too large once expanded. The converter copies the target of each YAML alias, and a few
 * lines of aliases can expand to billions of values.
 */
function sizeOf(value: unknown, depth: number, sizes: Map<object, number>): number {
  if (value === null || typeof value !== 'object') return 1;
  const size =
    depth > MAX_DEPTH
      ? Infinity
      : (sizes.get(value) ??
        Object.values(value).reduce((sum: number, each) => sum + sizeOf(each, depth + 1, sizes), 1));
  if (size > MAX_VALUES) {
    const limits = `${MAX_VALUES} values and ${MAX_DEPTH} levels`;
    throw new ImportError('document', `With its aliases written out, a Swagger document may have at most ${limits}.`);
  }
  sizes.set(value, size);
  return size;
}
