//! Lays out a directed graph in layers, top down, after Sugiyama. An edge that spans layers gets a waypoint in each, so
//! that it runs between the nodes and not across them.

pub const NODE_WIDTH: f64 = 76.0;
pub const NODE_HEIGHT: f64 = 24.0;
const WAYPOINT_WIDTH: f64 = 4.0;
const GAP: f64 = 12.0;
const LAYER_HEIGHT: f64 = 50.0;
const SWEEPS: usize = 8;

pub type Point = (f64, f64);

pub struct Layout {
    pub size: Point,
    /// The centre of each node.
    pub nodes: Vec<Point>,
    pub routes: Vec<Route>,
}

pub struct Route {
    /// From the upper node's centre down to the lower one's. A node's edge to itself has one point.
    pub points: Vec<Point>,
    /// The edge closes a loop, and so points up.
    pub is_backward: bool,
}

/// A node or a waypoint.
#[derive(Default)]
struct Place {
    layer: usize,
    width: f64,
    x: f64,
    above: Vec<usize>,
    below: Vec<usize>,
}

/// Node zero is the entry.
pub fn lay_out(node_count: usize, edges: &[(usize, usize)]) -> Layout {
    let order = reverse_postorder(node_count, edges);
    let downward = |&(from, to): &(usize, usize)| if order[from] <= order[to] { (from, to) } else { (to, from) };
    let mut places: Vec<Place> = (0..node_count).map(|_| Place { width: NODE_WIDTH, ..Place::default() }).collect();
    let mut sorted: Vec<_> = edges.iter().map(downward).filter(|edge| edge.0 != edge.1).collect();
    sorted.sort_by_key(|edge| order[edge.0]);
    for (upper, lower) in sorted {
        places[lower].layer = places[lower].layer.max(places[upper].layer + 1);
    }
    let paths: Vec<Vec<usize>> = edges.iter().map(|edge| add_waypoints(&mut places, downward(edge))).collect();
    let mut layers = vec![Vec::new(); places.iter().map(|place| place.layer + 1).max().unwrap_or(0)];
    places.iter().enumerate().for_each(|(index, place)| layers[place.layer].push(index));
    for sweep in 0..=SWEEPS {
        let is_downward = sweep % 2 == 0;
        for step in 0..layers.len() {
            let index = if is_downward { step } else { layers.len() - 1 - step };
            settle(&mut places, &mut layers[index], is_downward);
        }
    }

    let left = places.iter().map(|place| place.x - place.width / 2.0).fold(f64::MAX, f64::min) - 2.0 * GAP;
    let right = places.iter().map(|place| place.x + place.width / 2.0).fold(left, f64::max) + 2.0 * GAP;
    let point = |index: usize| (places[index].x - left, (places[index].layer as f64 + 0.5) * LAYER_HEIGHT);
    let route = |(path, &(from, to)): (Vec<usize>, &(usize, usize))| Route {
        points: path.into_iter().map(point).collect(),
        is_backward: order[from] >= order[to],
    };
    Layout {
        size: (right - left, layers.len() as f64 * LAYER_HEIGHT),
        nodes: (0..node_count).map(point).collect(),
        routes: paths.into_iter().zip(edges).map(route).collect(),
    }
}

/// Each node's position in an order in which only the edges that close loops go backward.
fn reverse_postorder(node_count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut successors = vec![Vec::new(); node_count];
    edges.iter().for_each(|&(from, to)| successors[from].push(to));
    let (mut order, mut is_seen, mut next) = (vec![0; node_count], vec![false; node_count], node_count);
    for root in 0..node_count {
        let mut stack = Vec::from_iter((!std::mem::replace(&mut is_seen[root], true)).then_some(root));
        while let Some(&node) = stack.last() {
            match successors[node].pop() {
                Some(successor) => {
                    stack.extend((!std::mem::replace(&mut is_seen[successor], true)).then_some(successor))
                }
                None => {
                    next -= 1;
                    order[node] = next;
                    stack.pop();
                }
            }
        }
    }
    order
}

fn add_waypoints(places: &mut Vec<Place>, (upper, lower): (usize, usize)) -> Vec<usize> {
    let mut path = vec![upper];
    for layer in places[upper].layer + 1..places[lower].layer {
        path.push(places.len());
        places.push(Place { layer, width: WAYPOINT_WIDTH, ..Place::default() });
    }
    path.extend((upper != lower).then_some(lower));
    for pair in path.windows(2) {
        places[pair[0]].below.push(pair[1]);
        places[pair[1]].above.push(pair[0]);
    }
    path
}

/// Moves each place of a layer as near to its neighbours in the layer before as the others let it.
fn settle(places: &mut [Place], layer: &mut [usize], is_downward: bool) {
    for &index in layer.iter() {
        let neighbours = if is_downward { &places[index].above } else { &places[index].below };
        if !neighbours.is_empty() {
            places[index].x = neighbours.iter().map(|&other| places[other].x).sum::<f64>() / neighbours.len() as f64;
        }
    }
    layer.sort_by(|&a, &b| places[a].x.total_cmp(&places[b].x));
    // Less the room that the places to its left need, no place may lie left of the one before. Runs that break this
    // are pooled at their mean, which moves them least.
    let mut room = 0.0;
    let mut offsets = Vec::new();
    let mut pools: Vec<(f64, usize)> = Vec::new();
    for &index in layer.iter() {
        let offset = room + places[index].width / 2.0;
        room += places[index].width + GAP;
        offsets.push(offset);
        let (mut sum, mut count) = (places[index].x - offset, 1);
        while let Some(before) = pools.pop_if(|pool| pool.0 / pool.1 as f64 > sum / count as f64) {
            (sum, count) = (sum + before.0, count + before.1);
        }
        pools.push((sum, count));
    }
    let means = pools.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count));
    for ((&index, offset), mean) in layer.iter().zip(offsets).zip(means) {
        places[index].x = mean + offset;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_around_a_diamond_has_one_backward_edge_and_no_overlap() {
        let layout = lay_out(6, &[(0, 1), (1, 2), (1, 3), (2, 4), (3, 4), (4, 1), (4, 5), (5, 5)]);
        let backward: Vec<_> = layout.routes.iter().map(|route| route.is_backward).collect();
        assert_eq!(backward, [false, false, false, false, false, true, false, true]);
        let (left, right, waypoint) = (layout.nodes[2], layout.nodes[3], layout.routes[5].points[1]);
        assert!(left.1 == right.1 && (left.0 - right.0).abs() > NODE_WIDTH);
        assert!([left, right].iter().all(|node| (node.0 - waypoint.0).abs() > NODE_WIDTH / 2.0));
    }
}
