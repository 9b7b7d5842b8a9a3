"""XMP packets (ISO 16684-1): reads and edits their properties, and leaves the rest, prefixes included, as it is.

Phones look for their own properties by prefix, and only in the first `rdf:Description`, so new ones are put there.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
BASIC = "http://ns.adobe.com/xap/1.0/"
NOTE = "http://ns.adobe.com/xmp/note/"

Node = Any
"""An element or an attribute of `xml.dom.minidom`. XMP may spell a simple property as either."""
Edit = Callable[[bytes | None], bytes]
"""Gives a file's new packet from its old one."""

_XMLNS, _XML = "http://www.w3.org/2000/xmlns/", "http://www.w3.org/XML/1998/namespace"
_EMPTY = (
    f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"><rdf:Description rdf:about=""/></rdf:RDF>'
    "</x:xmpmeta>"
).encode()
_ORIENTATION = re.compile(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)\d""")
_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#xD;"})
_IN_ATTRIBUTE = _IN_TEXT | str.maketrans({'"': "&quot;", "\n": "&#xA;", "\t": "&#x9;"})
_DEEPEST = 100  # real packets nest under 20 elements, and the functions here recurse


def elements(node: Node) -> list[Node]:
    """The child elements."""
    return [child for child in node.childNodes if child.nodeType == child.ELEMENT_NODE]


def fields(element: Node) -> list[Node]:
    """The properties of a description, or the fields of a structure, in whichever form they are written."""
    attributes = [each for each in element.attributes.values() if each.namespaceURI not in (_XMLNS, _XML, RDF, None)]
    nested = ([child] if child.namespaceURI != RDF else fields(child) for child in elements(element))
    return attributes + [field for group in nested for field in group]


def text(node: Node) -> str:
    """The value of a simple property."""
    if node.nodeType == node.ATTRIBUTE_NODE:
        return node.value
    return "".join(child.data for child in node.childNodes if child.nodeType in (3, 4)).strip()  # text or CDATA


def set_text(node: Node, value: str) -> None:
    """Change the value of a simple property."""
    if node.nodeType == node.ATTRIBUTE_NODE:
        node.value = value
    else:
        node.childNodes[:] = [node.ownerDocument.createTextNode(value)]


def items(node: Node) -> list[Node]:
    """The items of an array property. A simple property has none."""
    return [item for array in elements(node) for item in elements(array) if item.localName == "li"]


def serialise(node: Node) -> str:
    """A node as XML. Unlike minidom's own writer, this keeps the line breaks in attributes."""
    if node.nodeType == node.ATTRIBUTE_NODE:
        return f' {node.name}="{node.value.translate(_IN_ATTRIBUTE)}"'
    if node.nodeType == node.TEXT_NODE:
        return node.data.translate(_IN_TEXT)
    if node.nodeType != node.ELEMENT_NODE:
        return node.toxml()
    start = node.tagName + "".join(map(serialise, node.attributes.values()))
    return f"<{start}>{''.join(map(serialise, node.childNodes))}</{node.tagName}>" if node.childNodes else f"<{start}/>"


class Packet:
    """A parsed packet, or a new one from None. Anything that is not XMP raises `ValueError`."""

    def __init__(self, data: bytes | None = None) -> None:
        from xml.dom import minidom  # most photos need no parser, and it takes 10 ms to load
        from xml.parsers.expat import ExpatError

        data = data or _EMPTY
        try:
            self._document = minidom.parseString(data if b"\0" in data[:4] else data.strip(b"\0 \t\r\n"))
            level, depth = [self._document], 0
            while level := [child for node in level for child in elements(node)]:
                if (depth := depth + 1) > _DEEPEST or self._document.doctype:
                    raise ValueError("it is not plain XMP")
            self._root = self._document.getElementsByTagNameNS(RDF, "RDF")[0]
        except (ExpatError, LookupError, RecursionError) as error:
            raise ValueError("it is not XMP") from error
        if not elements(self._root):
            self._root.appendChild(self._document.createElementNS(RDF, f"{self._root.prefix}:Description"))

    def __bytes__(self) -> bytes:
        return "".join(map(serialise, self._document.childNodes)).encode()

    def __iter__(self) -> Iterator[Node]:
        """The top-level properties."""
        return iter(fields(self._root))

    def find(self, namespace: str, name: str) -> Node | None:
        """The top-level property of this name."""
        return next((node for node in self if (node.namespaceURI, node.localName) == (namespace, name)), None)

    def values(self, namespace: str, name: str) -> list[str]:
        """The items of an array property, the one value of a simple one, or nothing."""
        return [] if (node := self.find(namespace, name)) is None else [text(each) for each in items(node) or [node]]

    def remove(self, unwanted: Callable[[str, str], object]) -> None:
        """Remove the top-level properties for whose namespace and name `unwanted` is true."""
        for node in self:
            if not unwanted(node.namespaceURI or "", node.localName):
                continue
            if node.nodeType == node.ATTRIBUTE_NODE:
                node.ownerElement.removeAttributeNode(node)
            else:
                node.parentNode.removeChild(node)

    def remove_namespaces(self, namespaces: tuple[str, ...]) -> None:
        """Remove the properties of the namespaces that start so, and their declarations, which decoders look for."""
        self.remove(lambda namespace, name: namespace.startswith(namespaces))
        every = self._document.getElementsByTagName("*")
        used = {node.namespaceURI for element in every for node in (element, *element.attributes.values())}
        for element in every:
            for name, value in element.attributes.items():
                if name.startswith("xmlns:") and value.startswith(namespaces) and value not in used:
                    element.removeAttribute(name)

    def adopt(self, nodes: list[Node]) -> None:
        """Copy properties of another packet, in place of any of the same names."""
        names = {(node.namespaceURI, node.localName) for node in nodes}
        self.remove(lambda *name: name in names)
        for node in nodes:
            self.copy(node, elements(self._root)[0])

    def add(self, description: str) -> None:
        """Adopt the properties of an `rdf:Description` element, given as XML."""
        self.adopt(list(Packet(f'<rdf:RDF xmlns:rdf="{RDF}">{description}</rdf:RDF>'.encode())))

    def copy(self, node: Node, parent: Node) -> None:
        """Copy a node of another packet into an element of this one's first description."""
        if node.nodeType == node.ATTRIBUTE_NODE:
            if node.namespaceURI != _XMLNS:
                parent.setAttributeNS(node.namespaceURI, self._name(node), node.value)
        elif node.nodeType == node.ELEMENT_NODE:
            element = parent.appendChild(self._document.createElementNS(node.namespaceURI, self._name(node)))
            for child in (*node.attributes.values(), *node.childNodes):
                self.copy(child, element)
        else:
            parent.appendChild(self._document.importNode(node, False))

    def _name(self, node: Node) -> str:
        """The node's name in this packet, with its prefix declared, and changed if it means something else here."""
        if node.namespaceURI in (None, _XML):
            return node.nodeName
        description, prefix = elements(self._root)[0], node.prefix or "ns"
        scopes: list[Node] = [description, self._root, self._document.documentElement]
        while known := next(filter(None, (scope.getAttribute(f"xmlns:{prefix}") for scope in scopes)), None):
            if known == node.namespaceURI:
                return f"{prefix}:{node.localName}"
            prefix += "_"
        description.setAttributeNS(_XMLNS, f"xmlns:{prefix}", node.namespaceURI)
        return f"{prefix}:{node.localName}"


def edited(packet: bytes | None, edit: Callable[[Packet], object]) -> bytes | None:
    """The packet after `edit`. One that cannot be parsed stays as it is: no other reader will act on it either."""
    try:
        parsed = Packet(packet)
    except ValueError:
        return packet
    edit(parsed)
    return bytes(parsed)


def refresh(packet: bytes, orientation: int) -> bytes | None:
    """The packet with this orientation, and without thumbnails of the old exposure."""
    packet = _ORIENTATION.sub(rb"\g<1>%d" % orientation, packet)
    if b":Thumbnails" not in packet:
        return packet
    return edited(packet, lambda parsed: parsed.remove(lambda *name: name == (BASIC, "Thumbnails")))


def joined(packet: bytes | None, extension: bytes | None) -> bytes | None:
    """One packet from a JPEG's standard and extended ones (XMP part 3, section 1.1.3.1)."""
    if not extension:
        return packet
    try:
        whole, more = Packet(packet), Packet(extension)
    except ValueError:
        return packet
    whole.remove_namespaces((NOTE,))
    whole.adopt(list(more))
    return bytes(whole)


def split(packet: bytes, room: int) -> tuple[bytes, bytes]:
    """A standard packet of at most `room` bytes, and an extended one that takes the largest properties."""
    from hashlib import md5

    standard, extension = Packet(), Packet()
    try:
        nodes = sorted(((len(serialise(node).encode()), node) for node in Packet(packet)), key=lambda each: each[0])
    except ValueError:
        more = packet
    else:
        left = room * 3 // 4  # the rest is for declarations of namespaces
        fitting = sum((left := left - size) > 0 for size, _ in nodes)
        standard.adopt([node for _, node in nodes[:fitting]])
        extension.adopt([node for _, node in nodes[fitting:]])
        more = bytes(extension)
    digest = md5(more, usedforsecurity=False).hexdigest().upper()
    standard.add(f'<rdf:Description xmlns:xmpNote="{NOTE}" xmpNote:HasExtendedXMP="{digest}"/>')
    return bytes(standard), more
