/** Checks that turn untrusted JSON into typed values. */

export type Decoder<T> = (value: unknown, path: string) => T;

function reject(value: unknown, path: string): never {
  if (value === undefined) throw new Error(`${path} is missing`);
  throw new Error(`${path} holds an unexpected value: ${JSON.stringify(value).slice(0, 60)}`);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const text: Decoder<string> = (value, path) => (typeof value === "string" ? value : reject(value, path));
export const number: Decoder<number> = (value, path) => (typeof value === "number" ? value : reject(value, path));
export const flag: Decoder<boolean> = (value, path) => (typeof value === "boolean" ? value : reject(value, path));

export function oneOf<const T extends string>(...options: T[]): Decoder<T> {
  return (value, path) => options.find((option) => option === value) ?? reject(value, path);
}

export function withDefault<T, const D>(decode: Decoder<T>, fallback: D): Decoder<T | D> {
  return (value, path) => (value === undefined || value === null ? fallback : decode(value, path));
}

export function optional<T>(decode: Decoder<T>): Decoder<T | null> {
  return withDefault(decode, null);
}

/** A missing list is empty. */
export function list<T>(decode: Decoder<T>): Decoder<T[]> {
  return (value = [], path) =>
    Array.isArray(value) ? value.map((item, index) => decode(item, `${path}[${index}]`)) : reject(value, path);
}

/** An object of strings as [key, value] pairs. A missing one is empty. */
export const pairs: Decoder<[string, string][]> = (value = {}, path) =>
  isObject(value)
    ? Object.entries(value).map(([key, item]) => [key, text(item, `${path}.${key}`)])
    : reject(value, path);

/** Fields that `fields` does not name are dropped, so a report with newer details still opens. */
export function record<T>(fields: { [K in keyof T]: Decoder<T[K]> }): Decoder<T> {
  const decoders = Object.entries<Decoder<unknown>>(fields);
  return (value, path) =>
    isObject(value)
      ? (Object.fromEntries(decoders.map(([key, decode]) => [key, decode(value[key], `${path}.${key}`)])) as T)
      : reject(value, path);
}
