/** Parses a skill's `.proto` file with all that it imports. It reads only the texts that it is given, so no path leads out. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, posix } from 'node:path';
import type { Root } from 'protobufjs';
import { fault } from '../../errors.js';

const load = createRequire(import.meta.url);

/** The parser is loaded by the first skill that needs it. A sidecar has no skills' files, and never loads it. */
export const protobuf = (): typeof import('protobufjs') => load('protobufjs') as typeof import('protobufjs');

export const isProtoFile = (path: string): boolean => /\.proto$/i.test(path);

/** The well-known files that the parser has as files, and not in its `common`. */
const BUNDLED = /^google\/protobuf\/(api|descriptor|source_context|type)\.proto$/;

/** Widely imported files that only declare options. Those say nothing about the wire, so the files need not be there. */
const ONLY_OPTIONS = [
  /^google\/api\/(annotations|client|field_behavior|field_info|http|resource|routing|visibility)\.proto$/,
  /^google\/protobuf\/\w+_features\.proto$/,
  /^(buf\/)?validate\/validate\.proto$/,
  /^protoc-gen-(openapiv2|swagger)\/options\/annotations\.proto$/,
  /(^|\/)gogoproto\/gogo\.proto$/,
];

/** `path` must be in `files`. `folder` is used only in error messages. */
export function parseProto(folder: string, files: Record<string, string>, path: string): Root {
  const { Root, common, parse } = protobuf();
  const root = new Root();
  const wellKnown = new Set<string>();
  // A Set's iterator also visits what is added meanwhile.
  const paths = new Set([path]);
  for (const each of paths) {
    const file = join(folder, each);
    const saved = BUNDLED.test(each) ? readFileSync(load.resolve(`protobufjs/${each}`), 'utf8') : files[each]!;
    const text = saved.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
    const { imports = [], weakImports = [] } = orFault(file, () =>
      parse(withStringsAsBytes(text), root, { keepCase: true }),
    );
    for (const written of [...imports, ...weakImports]) {
      const name = bytesOfString(written).toString();
      const own = placesOf(name, each).find((place) => isProtoFile(place) && Object.hasOwn(files, place));
      if (BUNDLED.test(name)) paths.add(name);
      else if (name.startsWith('google/protobuf/') && common.get(name)) wellKnown.add(name);
      else if (own !== undefined) paths.add(own);
      else if (!weakImports.includes(written) && !ONLY_OPTIONS.some((pattern) => pattern.test(name))) {
        const line = text.split('\n').findIndex((each) => /^\s*import\b/.test(each) && each.includes(name)) + 1;
        throw fault(file, line || 1, `imports "${name}", which is not in the skill's folder`);
      }
    }
  }
  return orFault(join(folder, path), () => {
    for (const name of wellKnown) root.addJSON(structuredClone(common.get(name)!.nested!));
    root.resolveAll();
    return root;
  });
}

const COMMENT_OR_STRING = /\/\/[^\n]*|\/\*[^]*?(?:\*\/|$)|(["'])(?:(?!\1)[^\\\n]|\\.)*\1?/g;
const CHARACTER_OR_ESCAPE = /(\P{ASCII})|\\u([\da-fA-F]{4})|\\U(000[\da-fA-F]{5}|0010[\da-fA-F]{4})|\\./gu;

/**
 * A string in a `.proto` file is bytes, but the parser gives `é` and the byte `\351` as the same character, and knows no
 * `\u`. So every character past ASCII is first written as the bytes of its UTF-8.
 */
function withStringsAsBytes(text: string): string {
  const asBytes = (all: string, character?: string, short?: string, long?: string): string => {
    const code = short ?? long;
    const meant = code === undefined ? character : String.fromCodePoint(parseInt(code, 16));
    return meant === undefined ? all : Buffer.from(meant).toString('hex').replace(/../g, '\\x$&');
  };
  return text.replace(COMMENT_OR_STRING, (all, quote) => (quote ? all.replace(CHARACTER_OR_ESCAPE, asBytes) : all));
}

/** For a string that `parseProto` read, which has one character for each byte. */
export const bytesOfString = (parsed: string): Buffer => Buffer.from(parsed, 'latin1');

/** An import is relative to the root of its tree of files, which may be any folder above the file that imports it. */
function placesOf(name: string, importer: string): string[] {
  const folders = importer.split('/').slice(0, -1);
  return [name, ...folders.map((_, index) => posix.join(...folders.slice(0, index + 1), name))];
}

function orFault<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    const { message } = error as Error;
    const [place = '', line = 1] = / \(line (\d+)\)/.exec(message) ?? [];
    throw fault(file, Number(line), `is not a valid .proto file: ${message.replace(place, '')}`);
  }
}
