def named_edges(graph):
    return {frozenset((graph.names[u], graph.names[v])) for u, v in graph.edges.tolist()}


def pairs(*edges):
    return {frozenset(edge.split()) for edge in edges}
